package local

import (
	"crypto/tls"
	"errors"

	"github.com/etcdbench/etcdbench/internal/cluster/local/pki"
	"github.com/etcdbench/etcdbench/scenarios"
)

// security is a cluster's mutual TLS. The zero value is none.
type security struct {
	client *tls.Config
	// flags are for every member. They name files that etcd reads again at each
	// handshake, so those must last as long as the cluster.
	flags  []scenarios.Flag
	forget []func() error
}

// enable may leave something to release even if it fails.
func (s *security) enable() error {
	credentials, err := pki.New()
	if err != nil {
		return err
	}
	s.client = credentials.Client
	s.flags = []scenarios.Flag{{Name: "client-cert-auth", Value: "true"}, {Name: "peer-client-cert-auth", Value: "true"}}
	for _, file := range []struct {
		flag    string
		content []byte
	}{{"trusted-ca-file", credentials.Authority}, {"cert-file", credentials.Certificate}, {"key-file", credentials.Key}} {
		path, forget, err := keepSecret(file.content)
		if err != nil {
			return err
		}
		s.forget = append(s.forget, forget)
		s.flags = append(s.flags, scenarios.Flag{Name: file.flag, Value: path}, scenarios.Flag{Name: "peer-" + file.flag, Value: path})
	}
	return nil
}

// url is that of a host and port where a member or its proxy listens.
func (s *security) url(address string) string {
	if s.client != nil {
		return "https://" + address
	}
	return "http://" + address
}

func (s *security) release() error {
	var errs []error
	for _, forget := range s.forget {
		errs = append(errs, forget())
	}
	return errors.Join(errs...)
}
