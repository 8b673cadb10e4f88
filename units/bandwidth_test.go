package units_test

import (
	"strings"
	"testing"

	"github.com/etcdbench/etcdbench/units"
)

func TestBandwidth(t *testing.T) {
	for text, want := range map[string]units.Bandwidth{
		"0": 0, "4096": 4096, "125MiB": 125 << 20, "125MiB/s": 125 << 20, "125 MB / s": 125e6, "125MBps": 125e6, "1.5Ki": 1536,
		"100Mbit": 12.5e6, "100Mbit/s": 12.5e6, "100mbit": 12.5e6, "1Gbps": 125e6, "64kbps": 8000, "8Mibit": 1 << 20, "800bps": 100,
	} {
		var got, again units.Bandwidth
		if err := got.UnmarshalText([]byte(text)); err != nil || got != want {
			t.Errorf("%q is %d, %v; want %d", text, got, err, want)
		}
		if err := again.UnmarshalText([]byte(got.String())); err != nil || again != got {
			t.Errorf("%q reads back as %d, %v; want %d", got, again, err, got)
		}
	}
	for text, want := range map[string]string{
		"100Mb/s": "write 100Mbit/s or 100MB/s", "100mb": "bits or bytes", "1m": "bits or bytes", "1bit": "less than a byte", "-1MB": "negative",
		"fast": "not a bandwidth", "1MB/m": "not a bandwidth", "1MBbit": "not a bandwidth", "1Gbps/s": "not a bandwidth", "1e30GB": "too large",
	} {
		if err := new(units.Bandwidth).UnmarshalText([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
