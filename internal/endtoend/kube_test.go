package endtoend

import (
	"os"
	"testing"
)

// kubeAPIServer gives the path of a real API server, or skips the test.
func kubeAPIServer(t *testing.T) string {
	t.Helper()
	needsEtcd(t)
	path := os.Getenv("ETCDBENCH_TEST_KUBE_APISERVER")
	if path == "" {
		t.Skip("set ETCDBENCH_TEST_KUBE_APISERVER to the path of kube-apiserver, as make test-api does")
	}
	return path
}
