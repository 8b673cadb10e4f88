package engine

import "testing"

func TestGistPrefersTheComplaint(t *testing.T) {
	for output, want := range map[string]string{
		"docker: Error response from daemon: no room.\nSee 'docker run --help'.\n": "docker: Error response from daemon: no room.",
		"starting\nerror execution phase etcd: no peer\nTo see the stack trace...": "error execution phase etcd: no peer",
		"first\nlast\n": "last",
	} {
		if got := ErrorLine(output); got != want {
			t.Errorf("the gist of %q is %q", output, got)
		}
	}
}
