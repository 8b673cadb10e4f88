package results

import "github.com/etcdbench/etcdbench/history"

// Crash is a member that ended by itself, of nothing that the run did to it on purpose.
type Crash struct {
	Member string `json:"member"`
	// Cluster is "events" if it belongs to the events' own cluster.
	Cluster string `json:"cluster,omitempty"`
	// Time is nil if the load had not begun.
	Time *float64 `json:"time,omitempty"`
	// LastWords has the log's path from the result folder.
	history.LastWords
}

func (t *timeline) crashes() (crashes []Crash) {
	for _, death := range t.deaths {
		if death.LastWords == nil {
			continue
		}
		crash := Crash{Member: death.Member, LastWords: *death.LastWords}
		if t.reached(history.PhaseLoad) && death.Time >= t.load.start {
			crash.Time = new(t.seconds(death.Time))
		}
		crashes = append(crashes, crash)
	}
	return crashes
}
