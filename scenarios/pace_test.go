package scenarios

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

const (
	threeSeconds = "duration: 3s\nworkloads: [{type: pod-churn, name: pods}]\n"
	fiftyMinutes = "Time,writes\n2026-03-02 09:00:00,10\n2026-03-02 09:30:00,10\n" +
		"2026-03-02 09:40:00,1210\n2026-03-02 09:50:00,10\n"
)

func pointsOf(s *Scenario) []pace.Point {
	rate, _ := reflect.TypeAssert[pace.Pace](reflect.ValueOf(s.Workloads[0].Settings).Elem().FieldByName("Rate"))
	return rate.Points
}

func TestFromAndToPickASpan(t *testing.T) {
	const s = time.Second
	local := tempFile(t, fiftyMinutes)
	zoned := tempFile(t, strings.ReplaceAll(fiftyMinutes, ":00,", ":00+01:00,"))
	peak := []pace.Point{{Rate: 1208}, {At: s, Rate: 1210}, {At: 3 * s, Rate: 1206}}
	for rate, want := range map[string][]pace.Point{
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
		testutil.WantError(t, err, want)
	}
}

func TestNoPartOfASeriesIsLeftOutUnasked(t *testing.T) {
	file := tempFile(t, fiftyMinutes)
	for overrides, want := range map[string]string{
		"workloads.pods.rate={csv: " + file + "}":                        "series of 50m with its peak at 40m, and the workload lasts only 3s",
		"workloads.pods.rate={csv: " + file + ", from: 30m, to: 40m}":    "series of 10m",
		"workloads.pods.rate={points: [[0s, 1], [4s, 9]]}":               "series of 4s",
		"workloads.pods.rate={points: [[3s, 9]]}; workloads.pods.at=1s":  "lasts only 2s",
		"workloads.pods.rate={points: [[3s, 9]]}; workloads.pods.for=1s": "lasts only 1s",
		"workloads.0={type: kubernetes, churn: {points: [[1m, 9]]}}":     "workloads.kubernetes.churn is a series of 1m",
		"workloads.pods.rate={points: [[1s, 1], [1s, 3000], [1s, 20]]}":  "its rate of 3000/s would be lost",
	} {
		_, err := Load(tempFile(t, threeSeconds), strings.Split(overrides, "; ")...)
		testutil.WantError(t, err, want)
	}
	_, err := Load(tempFile(t, "version: 1\nduration: 3s\nworkloads: [{type: pod-churn, rate: {points: [[4s, 9]]}}]"))
	testutil.WantError(t, err, "series of 4s")
}

func TestASavedScenarioPlaysWhatItsRunPlayed(t *testing.T) {
	saved := tempFile(t, fmt.Sprintf(`{version: 1, name: night, seed: 7, duration: 3s, warmup: 0s, drain: "off",
workloads: [{type: pod-churn, name: pods, at: 0s, rate: {points: %s}}]}`, "[[0s, 10/s], [0s, 99/s], [0s, 5/s], [50m, 20/s]]"))
	s := mustLoad(t, saved, "cluster.members=1")
	wantEqual(t, len(pointsOf(s)), 4)
	wantEqual(t, reload(t, s), s)
	for _, override := range []string{"duration=2s", "workloads.pods.for=1s", "workloads.pods.rate.points=[[1m, 1]]"} {
		_, err := Load(saved, override)
		testutil.WantError(t, err, "lasts only")
	}
}

func TestOnlyRoundingMayLieBeyondTheEnd(t *testing.T) {
	for rows, fits := range map[string]bool{
		"0,1\n2,2\n4,3":    true,
		"0,1\n2,2\n4.1,3":  false,
		"0,1\n3,2\n3.5,30": false,
		"0,1\n4,3":         false,
	} {
		s, err := Load(tempFile(t, threeSeconds), "workloads.pods.rate={csv: "+tempFile(t, rows)+"}")
		if (err == nil) != fits {
			t.Errorf("%q: got %v", rows, err)
		} else if fits {
			wantEqual(t, reload(t, s), s)
		}
	}
}
