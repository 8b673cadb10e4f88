package security

import (
	"crypto/tls"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster/pki"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestACertificateChangesAtOnePathUntilItIsForgotten(t *testing.T) {
	var secrets Secrets
	var mutual TLS
	testutil.Must(t, mutual.Enable([]string{"m0"}, nil, &secrets))
	path, _ := tuning.LookUp(mutual.Flags("m0"), "key-file")
	for _, expired := range []bool{true, false} {
		serial, err := mutual.Issue("m0", expired)
		testutil.Must(t, err)
		pair, err := tls.LoadX509KeyPair(path, path)
		testutil.Must(t, err)
		if pki.Serial(pair.Leaf) != serial || pair.Leaf.NotAfter.Before(time.Now()) != expired {
			t.Errorf("issued %s (expired: %v), and read %s until %v", serial, expired, pki.Serial(pair.Leaf), pair.Leaf.NotAfter)
		}
	}
	_, err := mutual.Issue("m1", false)
	testutil.WantError(t, err, "no certificate")

	testutil.Must(t, secrets.Forget())
	if content, _ := os.ReadFile(path); strings.Contains(string(content), "PRIVATE KEY") {
		t.Errorf("%s is left", path)
	}
}
