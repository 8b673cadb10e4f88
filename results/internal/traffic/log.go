package traffic

import (
	"bytes"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	hdr "github.com/HdrHistogram/hdrhistogram-go"
)

// LatencyLog is the content of latency.hlog: one histogram for each step and
// workload that had a latency, in the order of time.
type LatencyLog struct {
	start     time.Time
	intervals []loggedInterval
}

type loggedInterval struct {
	tag string
	// start and end are in milliseconds since 1970.
	start, end int64
	latency    *Distribution
}

// NewLatencyLog shares the histograms of t.
func NewLatencyLog(t *Traffic) *LatencyLog {
	origin := t.Timeline.Header.Started
	// The library writes the log's start in whole seconds.
	log := &LatencyLog{start: origin.Add(t.Timeline.Measured.Start).Truncate(time.Second)}
	for i := range t.frame.steps {
		span := t.frame.Span(i)
		start, end := origin.Add(span.Start).UnixMilli(), origin.Add(span.End).UnixMilli()
		for _, w := range t.Workloads {
			if latency := &w.Series.Steps[i].Latency; latency.Count > 0 {
				log.intervals = append(log.intervals, loggedInterval{logTag(w.Name), start, end, latency})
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

// Write uses HdrHistogram's log format.
func (l *LatencyLog) Write(w io.Writer) error {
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
	var e encoder
	for _, in := range l.intervals {
		if err != nil {
			break
		}
		text, longest := e.encode(in.latency)
		from, to := float64(in.start-start)/1000, float64(in.end-start)/1000
		tag := ""
		if in.tag != "" {
			tag = "Tag=" + in.tag + ","
		}
		_, err = fmt.Fprintf(w, "%s%f,%f,%f,%s\n", tag, from, to-from, float64(longest)/hdr.MsToNsRatio, text)
	}
	return err
}

// An encoder writes HdrHistogram's compressed V2 form. The library's own makes a compressor of a
// megabyte for each histogram, and searches it for repeats that counts do not have. That took
// seconds for the thousands of an hour. The zero value is ready.
type encoder struct {
	counts []byte
	packed bytes.Buffer
	packer *zlib.Writer
}

// encode gives the text of a d that is not empty, and the top of its last bucket.
func (e *encoder) encode(d *Distribution) (text string, longest time.Duration) {
	e.counts = e.counts[:0]
	next := 0
	d.pack()
	for bucket, weight := range d.each {
		// A number below zero stands for so many empty buckets.
		switch bucket = min(bucket, bucketOf(longestWait)); {
		case bucket == next+1:
			e.counts = append(e.counts, 0)
		case bucket > next:
			e.counts = binary.AppendVarint(e.counts, int64(next-bucket))
		}
		e.counts = binary.AppendVarint(e.counts, weight)
		next = bucket + 1
	}
	// This bit of a cookie says that the counts are varints.
	const varints = 0x10
	head := struct {
		Cookie, Length, IndexOffset, Digits int32
		Lowest, Highest                     int64
		Ratio                               float64
	}{hdr.V2EncodingCookieBase | varints, int32(len(e.counts)), 0, significantDigits, 1, int64(longestWait), 1}

	// With a valid level, and a buffer to write to, none of this can fail.
	if e.packer == nil {
		e.packer, _ = zlib.NewWriterLevel(nil, zlib.HuffmanOnly)
	}
	e.packed.Reset()
	e.packer.Reset(&e.packed)
	_ = binary.Write(e.packer, binary.BigEndian, head)
	_, _ = e.packer.Write(e.counts)
	_ = e.packer.Close()

	whole := binary.BigEndian.AppendUint32(nil, uint32(hdr.V2CompressedEncodingCookieBase|varints))
	whole = binary.BigEndian.AppendUint32(whole, uint32(e.packed.Len()))
	return base64.StdEncoding.EncodeToString(append(whole, e.packed.Bytes()...)), topOf(next - 1)
}

// LoggedLatency adds up logs, which do not know their longest latency exactly.
func LoggedLatency(longest time.Duration, logs ...*LatencyLog) *Distribution {
	var all Distribution
	for _, log := range logs {
		for _, in := range log.intervals {
			all.Merge(in.latency)
		}
	}
	all.Longest = longest
	return &all
}
