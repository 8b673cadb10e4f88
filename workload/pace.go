package workload

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

// maxRate is far above what any etcd takes, and bounds the work of the pacer.
const maxRate = 1_000_000

// Pace says how many operations come due each second. As text it is a rate, a
// ramp such as 100..2000, or max.
type Pace struct {
	// Max is a closed loop: an operation is due whenever a client is free.
	Max bool
	// The rate moves evenly from From at the workload's start to To at its end.
	From, To units.Rate
	// Points, if there are any, replace the ramp. The rate moves evenly from each
	// to the next, and is level before the first and after the last.
	Points []Point
}

// Point is a rate at a time that counts from the workload's start.
type Point struct {
	At   time.Duration
	Rate units.Rate
}

func steady(rate units.Rate) Pace { return Pace{From: rate, To: rate} }

// MarshalText writes a pace that has no Points.
func (p Pace) MarshalText() ([]byte, error) {
	switch {
	case len(p.Points) > 0:
		return nil, errors.New("a rate that follows points has no form as one word")
	case p.Max:
		return []byte("max"), nil
	case p.From == p.To:
		return p.From.MarshalText()
	}
	return []byte(p.From.String() + ".." + p.To.String()), nil
}

// UnmarshalText reads a rate, a ramp or max.
func (p *Pace) UnmarshalText(data []byte) error {
	text := strings.TrimSpace(string(data))
	if text == "max" {
		*p = Pace{Max: true}
		return nil
	}
	from, to, isRamp := strings.Cut(text, "..")
	if !isRamp {
		to = from
	}
	if strings.HasPrefix(to, ".") && isRamp {
		return fmt.Errorf("%q is not a ramp; write it with two dots, like 100..2000", text)
	}
	var read Pace
	if err := read.From.UnmarshalText([]byte(strings.TrimSpace(from))); err != nil {
		return err
	}
	if err := read.To.UnmarshalText([]byte(strings.TrimSpace(to))); err != nil {
		return err
	}
	*p = read
	return nil
}

// peak is the highest rate of an open loop.
func (p Pace) peak() float64 {
	if len(p.Points) == 0 {
		return float64(max(p.From, p.To))
	}
	var peak units.Rate
	for _, point := range p.Points {
		peak = max(peak, point.Rate)
	}
	return float64(peak)
}

// times is the pace of an open loop at a multiple of its rate.
func (p Pace) times(n float64) Pace {
	factor := units.Rate(n)
	faster := Pace{From: p.From * factor, To: p.To * factor}
	for _, point := range p.Points {
		faster.Points = append(faster.Points, Point{point.At, point.Rate * factor})
	}
	return faster
}

func (p Pace) idle() bool { return !p.Max && p.peak() == 0 }

// validate checks the settings rate and clients, which go together.
func (p Pace) validate(clients int, report func(field, problem string)) {
	switch {
	case p.Max && clients == 0:
		report("rate", "has rate: max, which needs to know how many requests to keep in flight; add clients, such as clients: 64")
	case p.Max:
	case clients > 0:
		report("clients", "has both clients and a set rate, at which any number of requests may be in flight; remove clients, or write rate: max")
	case p.idle():
		report("rate", "has a rate of zero and would send nothing; raise the rate or remove the workload")
	case p.peak() > maxRate:
		report("rate", fmt.Sprintf("has a rate above the limit of %d a second; lower it, or write rate: max", maxRate))
	}
	for i := 1; i < len(p.Points); i++ {
		if p.Points[i].At < p.Points[i-1].At {
			report("rate", fmt.Sprintf("has a point at %s after one at %s; put the points in the order of time",
				units.FormatDuration(p.Points[i].At), units.FormatDuration(p.Points[i-1].At)))
			return
		}
	}
}
