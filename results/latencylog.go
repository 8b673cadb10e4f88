package results

import (
	"errors"
	"io"
	"strings"
	"time"
	"unicode"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// latencyLog is the content of latency.hlog: one histogram for each second and
// workload that had a latency, in the order of time.
type latencyLog struct {
	start     time.Time
	intervals []*hdr.PackedHistogram
}

func newLatencyLog(t *traffic) *latencyLog {
	origin := t.timeline.header.Started
	// The library writes the log's start in whole seconds.
	log := &latencyLog{start: origin.Add(t.timeline.measured.start).Truncate(time.Second)}
	frame := newSeries(t.timeline.measured)
	for i := range frame.steps {
		for _, w := range t.workloads {
			if h := w.series.steps[i].latency.histogram; h != nil {
				h.SetTag(logTag(w.Name))
				h.SetStartTimeMs(origin.Add(frame.span(i).start).UnixMilli())
				h.SetEndTimeMs(origin.Add(frame.span(i).end).UnixMilli())
				log.intervals = append(log.intervals, h)
			}
		}
	}
	return log
}

// logTag replaces what the log's format does not allow in a tag.
func logTag(name string) string {
	return strings.Map(func(r rune) rune {
		if r == ',' || unicode.IsSpace(r) {
			return '_'
		}
		return r
	}, name)
}

func (l *latencyLog) write(w io.Writer) error {
	out := hdr.NewHistogramLogWriter(w)
	start := l.start.UnixMilli()
	out.SetBaseTime(start)
	err := errors.Join(
		out.OutputLogFormatVersion(),
		out.OutputComment("Latency in nanoseconds, from when each operation was due. The tag is the workload."),
		out.OutputStartTime(start),
		out.OutputBaseTime(start),
		out.OutputLegend(),
	)
	for _, h := range l.intervals {
		if err != nil {
			break
		}
		err = out.OutputIntervalPackedHistogram(h)
	}
	return err
}
