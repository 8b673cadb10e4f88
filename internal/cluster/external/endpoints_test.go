package external

import (
	"slices"
	"testing"

	"github.com/etcdbench/etcdbench/internal/control"
)

func TestParseEndpoints(t *testing.T) {
	got, err := ParseEndpoints("127.0.0.1:2379, HTTPS://[::1]:2379/", true)
	want := []control.Member{{Name: "m0", Endpoint: "https://127.0.0.1:2379"}, {Name: "m1", Endpoint: "https://[::1]:2379"}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v: %v", got, err)
	}
	for _, list := range []string{"", "localhost", ":2379", "localhost:0", "localhost:65536", "localhost:2379,", "localhost:2379/v3", "unix://localhost:2379"} {
		if got, err := ParseEndpoints(list, false); err == nil {
			t.Errorf("%q gives %v", list, got)
		}
	}
}
