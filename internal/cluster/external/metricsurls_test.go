package external

import (
	"slices"
	"testing"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
)

// Nothing is dialled here.
func TestWhichAdvertisedURLsAreTried(t *testing.T) {
	m := &pb.Member{ClientURLs: []string{
		"http://0.0.0.0:1", "http://[::]:1", "http://[::ffff:0.0.0.0]:1", "http://:1", "unix://localhost:1",
		"http://127.0.0.1:1/path", "http://user:secret@127.0.0.1:2", "http://127.0.0.1:2", "https://localhost:3",
	}}
	for withTLS, want := range map[bool]string{false: "http://127.0.0.1:2", true: "https://localhost:3"} {
		if got := advertisedURLs(m, withTLS); !slices.Equal(got, []string{want}) {
			t.Errorf("with TLS %t it tries %q, want %q", withTLS, got, want)
		}
	}
}
