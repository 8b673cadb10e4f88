package local

import (
	"crypto/tls"
	"errors"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster/pki"
	"github.com/etcdbench/etcdbench/scenarios"
)

// security is a cluster's mutual TLS. The zero value is none.
type security struct {
	authority *pki.Authority
	client    *tls.Config
	// trusted is the CA's certificate, and leaves holds each member's certificate with
	// its key. etcd reads those again at each handshake.
	trusted *secret
	leaves  map[string]*secret
}

// enable may leave something to release even if it fails. The authority may be nil.
func (s *security) enable(members []*member, authority *pki.Authority) (err error) {
	if s.authority = authority; authority == nil {
		if s.authority, err = pki.New(); err != nil {
			return err
		}
	}
	if s.client, err = s.authority.Client(); err != nil {
		return err
	}
	if s.trusted, err = keepSecret(s.authority.Certificate()); err != nil {
		return err
	}
	s.leaves = map[string]*secret{}
	for _, m := range members {
		leaf, err := keepSecret(nil)
		if err != nil {
			return err
		}
		s.leaves[m.name] = leaf
		if _, err := s.issue(m.name, pki.Lasting()); err != nil {
			return err
		}
	}
	return nil
}

func (s *security) issue(member string, expires time.Time) (serial string, err error) {
	leaf := s.leaves[member]
	if leaf == nil {
		return "", errors.New("it has no certificate")
	}
	content, serial, err := s.authority.Member(expires)
	if err != nil {
		return "", err
	}
	return serial, leaf.replace(content)
}

func (s *security) flags(member string) (flags []scenarios.Flag) {
	if s.client == nil {
		return nil
	}
	for _, side := range []string{"", "peer-"} {
		flags = append(flags,
			scenarios.Flag{Name: side + "client-cert-auth", Value: "true"},
			scenarios.Flag{Name: side + "trusted-ca-file", Value: s.trusted.path},
			scenarios.Flag{Name: side + "cert-file", Value: s.leaves[member].path},
			scenarios.Flag{Name: side + "key-file", Value: s.leaves[member].path},
		)
	}
	return flags
}

// url is that of a host and port where a member or its proxy listens.
func (s *security) url(address string) string {
	if s.client != nil {
		return "https://" + address
	}
	return "http://" + address
}

func (s *security) release() error {
	if s.trusted == nil {
		return nil
	}
	errs := []error{s.trusted.forget()}
	for _, leaf := range s.leaves {
		errs = append(errs, leaf.forget())
	}
	return errors.Join(errs...)
}
