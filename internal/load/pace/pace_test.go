package pace

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

func TestPaceAsText(t *testing.T) {
	for text, want := range map[string]string{
		"200": "200/s", "600/m": "10/s", "100..2000": "100/s..2000/s", "0.5 .. 60/m": "0.5/s..1/s", " max ": "max",
		"-5": "negative", "fast": "not a rate", "1..": "not a rate", "1...5": "two dots", "1..2..3": "not a rate",
	} {
		var pace Pace
		got := ""
		if err := pace.UnmarshalText([]byte(text)); err != nil {
			got = err.Error()
		} else if written, err := pace.MarshalText(); err == nil {
			got = string(written)
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestSchedule(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		pace   Pace
		length time.Duration
		// perSecond counts the operations due in each second.
		perSecond []int
	}{
		"steady":     {Steady(500), 3 * s, []int{500, 500, 500}},
		"slow":       {Steady(0.5), 4 * s, []int{1, 0, 1, 0}},
		"ramp up":    {Pace{To: 600}, 3 * s, []int{100, 300, 500}},
		"ramp down":  {Pace{From: 600}, 3 * s, []int{500, 300, 100}},
		"step":       {Pace{Points: []Point{{0, 0}, {s, 0}, {s, 100}}}, 3 * s, []int{0, 100, 100}},
		"late start": {Pace{Points: []Point{{s, 10}, {2 * s, 30}}}, 3 * s, []int{10, 20, 30}},
		"cut short":  {Pace{Points: []Point{{0, 0}, {10 * s, 200}}}, 2 * s, []int{10, 30}},
		"gap":        {Pace{Points: []Point{{s, 10}, {s, 0}, {2 * s, 0}, {2 * s, 10}}}, 3 * s, []int{10, 0, 10}},
	} {
		got := make([]int, len(c.perSecond))
		for due := range c.pace.Schedule(c.length, 0) {
			got[due/s]++
		}
		if !slices.Equal(got, c.perSecond) {
			t.Errorf("%s: %v operations a second, want %v", name, got, c.perSecond)
		}
	}
}

func TestScheduleFollowsAnyCurve(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		var pace Pace
		var at time.Duration
		var area float64
		for i := range 2 + random.IntN(5) {
			point := Point{at, units.Rate(random.IntN(3) * random.IntN(300))}
			if i > 0 {
				previous := pace.Points[i-1]
				area += float64(previous.Rate+point.Rate) / 2 * (at - previous.At).Seconds()
			}
			pace.Points = append(pace.Points, point)
			at += time.Duration(random.Int64N(int64(2 * time.Second)))
		}
		length := pace.Points[len(pace.Points)-1].At
		due := slices.Collect(pace.Schedule(length, 0))
		if math.Abs(float64(len(due))-area) > 1 || !slices.IsSorted(due) {
			t.Fatalf("%v: %d operations (in order: %t), want %.1f", pace, len(due), slices.IsSorted(due), area)
		}
	}
}
