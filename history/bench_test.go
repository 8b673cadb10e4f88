package history

import (
	"flag"
	"io"
	"testing"
)

var saved = flag.String("history", "", "the history file for BenchmarkDecode")

// BenchmarkDecode measures each way to read a file.
func BenchmarkDecode(b *testing.B) {
	if *saved == "" {
		b.Skip("no -history")
	}
	calls, ignore := 0, func(int64) {}
	for record, err := range Open(*saved) {
		if err != nil {
			b.Fatal(err)
		}
		if _, isCall := record.(*Call); isCall {
			calls++
		}
	}
	drain := func(records Records) {
		for _, err := range records {
			if err != nil {
				b.Error(err)
			}
		}
	}
	for _, way := range []struct {
		name string
		read func()
	}{
		{"unpack", func() {
			_ = withFile(*saved, ignore, func(file io.Reader) error {
				return eachBlock(file, &codec{}, func() bool { return true })
			})
		}},
		{"records", func() { drain(Open(*saved)) }},
		{"shared", func() { Share(*saved, ignore, drain, drain) }},
	} {
		b.Run(way.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				way.read()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*calls), "ns/call")
		})
	}
}
