package workload

import (
	"math"
	"time"
)

// Volume is what a workload plans to send. It leaves out whatever depends on etcd's
// speed, so with rate: max it is only the starting population.
type Volume struct {
	Operations, Writes float64
	// Written is the bytes of all its values, and Stored the most of them that the
	// database holds at one time.
	Written, Stored float64
}

// Volume estimates the workload's volume in a run of the given duration, under a
// compaction interval that is zero for none. Where it must guess, it guesses low.
func (s Spec) Volume(duration, compaction time.Duration) (sum Volume) {
	for _, p := range s.parts() {
		v := p.volume(s.end(duration)-s.At, compaction)
		sum = Volume{sum.Operations + v.Operations, sum.Writes + v.Writes, sum.Written + v.Written, sum.Stored + v.Stored}
	}
	return sum
}

func (p part) volume(length, compaction time.Duration) Volume {
	shape, size := p.shape(), p.meanWrite()
	objects := float64(shape.objects + shape.historyValues)
	v := Volume{Operations: objects, Writes: objects, Written: objects * size, Stored: objects * size}
	if shape.pace.Max || p.holdsBack() {
		return v
	}
	operations := shape.pace.operations(length)
	v.Operations += operations
	if shape.lists {
		return v
	}
	v.Writes += operations
	v.Written += operations * size

	// Both are shares of the workload's time. The compactor leaves up to two intervals.
	history, life := 1.0, 1.0
	if compaction > 0 {
		history = min(2*compaction.Seconds()/length.Seconds(), 1)
	}
	if shape.ttl > 0 {
		life = min(shape.ttl.Seconds()/length.Seconds()+history, 1)
	}
	v.Stored += operations * size * (shape.growth*life + (1-shape.growth)*history)
	return v
}

// meanWrite is the usual size of the part's writes.
func (p part) meanWrite() float64 {
	switch settings := p.traffic.(type) {
	case *podChurnSettings:
		return settings.meanWrite()
	case *reportFloodSettings:
		return float64(settings.Size)
	}
	return float64(p.shape().size)
}

// holdsBack says whether the part stops sending some of its writes as it goes on.
func (p part) holdsBack() bool {
	switch settings := p.traffic.(type) {
	case *reportFloodSettings:
		return settings.MaxReports > 0
	case *eventStormSettings:
		return settings.SpamBurst > 0
	}
	return false
}

// meanWrite is the mean size of a pod's writes, of which the last has no value.
func (s *podChurnSettings) meanWrite() float64 {
	sum := 0
	for step := range len(podLife) - 1 {
		sum += s.sizeAt(step)
	}
	return float64(sum) / float64(len(podLife))
}

// operations counts those that come due in a workload that lasts for length.
func (p Pace) operations(length time.Duration) float64 {
	var sum float64
	points := p.curve(length)
	for i := 1; i < len(points); i++ {
		from, to := points[i-1], points[i]
		if within := (min(to.At, length) - from.At).Seconds(); within > 0 {
			slope := float64(to.Rate-from.Rate) / (to.At - from.At).Seconds()
			sum += within * (float64(from.Rate) + slope*within/2)
		}
	}
	return math.Round(sum)
}
