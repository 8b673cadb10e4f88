package judge

import (
	"os"
	"runtime/debug"
	"runtime/metrics"
)

// A judgement holds mostly large tables without pointers. They cost little to collect, and Go
// would allow them as much again in garbage. The setting is the whole process's, so a user's GOGC stands.
const (
	leastGCPercent, usualGCPercent = 15, 100
	// garbageBesideLoad keeps the collections about as rare as they are in a load that nothing follows.
	garbageBesideLoad = 80 << 20
)

func setGCPercent(percent int) (restore func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	before := debug.SetGCPercent(percent)
	return func() { debug.SetGCPercent(before) }
}

// gcPercentBesideLoad falls as the live heap grows.
func gcPercentBesideLoad() int {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := 100 * garbageBesideLoad / max(live[0].Value.Uint64(), 1)
	return int(min(max(percent, leastGCPercent), usualGCPercent))
}
