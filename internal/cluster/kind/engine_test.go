package kind

import "testing"

func TestGistPrefersTheComplaint(t *testing.T) {
	for output, want := range map[string]string{
		"docker: Error response from daemon: no room.\nSee 'docker run --help'.\n": "docker: Error response from daemon: no room.",
		"starting\nerror execution phase etcd: no peer\nTo see the stack trace...": "error execution phase etcd: no peer",
		"first\nlast\n": "last",
	} {
		if got := gist(output); got != want {
			t.Errorf("the gist of %q is %q", output, got)
		}
	}
}

func TestImagesAreNamedInFull(t *testing.T) {
	for image, want := range map[string]string{
		"kindest/node:v1": "docker.io/kindest/node:v1", "node:1.34": "docker.io/node:1.34",
		"localhost/node": "localhost/node", "registry.example/node": "registry.example/node", "host:5000/node": "host:5000/node",
	} {
		if got := inFull(image); got != want {
			t.Errorf("%s is named %s", image, got)
		}
	}
}
