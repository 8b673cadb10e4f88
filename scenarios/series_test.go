package scenarios

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/workload"
)

const (
	threeSeconds = "duration: 3s\nworkloads: [{type: pod-churn, name: pods}]\n"
	fiftyMinutes = "Time,writes\n2026-03-02 09:00:00,10\n2026-03-02 09:30:00,10\n" +
		"2026-03-02 09:40:00,1210\n2026-03-02 09:50:00,10\n"
)

func pointsOf(s *Scenario) []workload.Point {
	pace, _ := reflect.TypeAssert[workload.Pace](reflect.ValueOf(s.Workloads[0].Settings).Elem().FieldByName("Rate"))
	return pace.Points
}

func TestFromAndToPickASpan(t *testing.T) {
	const s = time.Second
	local := tempFile(t, fiftyMinutes)
	zoned := tempFile(t, strings.ReplaceAll(fiftyMinutes, ":00,", ":00+01:00,"))
	peak := []workload.Point{{Rate: 1208}, {At: s, Rate: 1210}, {At: 3 * s, Rate: 1206}}
	for rate, want := range map[string][]workload.Point{
		"csv: " + local + ", from: 39m59s, to: 40m2s":                              peak,
		"csv: " + local + ", from: 2026-03-02 09:39:59, to: '2026-03-02 09:40:02'": peak,
		"csv: " + zoned + ", from: 2026-03-02 09:39:59, to: 2026-03-02T08:40:02Z":  peak,
		"csv: " + local + ", to: 3s":                                               {{Rate: 10}, {At: 3 * s, Rate: 10}},
		"csv: " + local + ", from: 49m58s":                                         {{Rate: 14}, {At: 2 * s, Rate: 10}},
		"points: [[1s, 1], [1s, 5], [4s, 5], [4s, 9], [1h, 9]], from: 1s, to: 4s":  {{Rate: 5}, {At: 3 * s, Rate: 5}},
	} {
		loaded := mustLoad(t, tempFile(t, threeSeconds), "workloads.pods.rate={"+rate+"}")
		wantEqual(t, pointsOf(loaded), want)
		wantEqual(t, reload(t, loaded), loaded)
	}
}

func TestBadSpans(t *testing.T) {
	local, unix := tempFile(t, fiftyMinutes), tempFile(t, "1769860800,1\n1769860900,2\n")
	for rate, want := range map[string]string{
		"csv: " + local + ", from: 1h":                        "outside the series; write a time from 0s to 50m, or from 2026-03-02 09:00:00",
		"csv: " + local + ", from: 2026-03-02 08:00:00":       "outside the series",
		"csv: " + local + ", from: 2m, to: 1m":                "empty span",
		"csv: " + local + ", from: 40":                        "neither a date nor an offset with its unit",
		"csv: " + local + ", from: 2026-03-02T10:10:00+01:00": "ambiguous",
		"csv: " + unix + ", from: 2026-01-31 12:00:10":        "ambiguous",
		"csv: " + local + ", decimal: dot":                    "point",
		"points: [[0s, 1], [1s, 1]], column: a":               "are for a csv",
		"points: [[2s, 1], [1s, 1]], to: 1s":                  "order of time",
		"from: 1s":                                            "one of csv and points",
	} {
		_, err := Load(tempFile(t, threeSeconds), "workloads.pods.rate={"+rate+"}")
		wantError(t, err, want)
	}
}
