package security

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/netip"
	"time"

	"github.com/etcdbench/etcdbench/internal/cluster/pki"
	"github.com/etcdbench/etcdbench/scenarios"
)

// TLS is a cluster's mutual TLS. The zero value is none.
type TLS struct {
	// Client is trusted by the members, and trusts them.
	Client    *tls.Config
	authority *pki.Authority
	// trusted is the path of the CA's certificate, and leaves holds each member's certificate
	// with its key. etcd reads those again at each handshake.
	trusted string
	leaves  map[string]*secret
}

// Enable gives each member a certificate, kept in secrets. Without an authority it makes one.
func (t *TLS) Enable(members []string, authority *pki.Authority, secrets *Secrets) (err error) {
	if t.authority = authority; authority == nil {
		if t.authority, err = pki.New(); err != nil {
			return err
		}
	}
	if t.Client, err = t.authority.User("etcdbench client"); err != nil {
		return err
	}
	if t.trusted, err = secrets.Keep(t.authority.Certificate()); err != nil {
		return err
	}
	t.leaves = map[string]*secret{}
	for _, member := range members {
		if t.leaves[member], err = keepSecret(nil); err != nil {
			return err
		}
		*secrets = append(*secrets, t.leaves[member])
		if _, err := t.Issue(member, false); err != nil {
			return err
		}
	}
	return nil
}

// Issue replaces a member's certificate, for the connections that are yet to be made.
func (t *TLS) Issue(member string, expired bool) (serial string, err error) {
	leaf := t.leaves[member]
	if leaf == nil {
		return "", errors.New("it has no certificate")
	}
	expires := pki.Lasting()
	if expired {
		expires = time.Now().Add(-time.Second)
	}
	content, serial, err := t.authority.Member(expires)
	if err != nil {
		return "", err
	}
	return serial, leaf.replace(content)
}

// Flags gives those with which a member uses its certificate.
func (t *TLS) Flags(member string) (flags []scenarios.Flag) {
	if t.Client == nil {
		return nil
	}
	for _, side := range []string{"", "peer-"} {
		flags = append(flags,
			scenarios.Flag{Name: side + "client-cert-auth", Value: "true"},
			scenarios.Flag{Name: side + "trusted-ca-file", Value: t.trusted},
			scenarios.Flag{Name: side + "cert-file", Value: t.leaves[member].path},
			scenarios.Flag{Name: side + "key-file", Value: t.leaves[member].path},
		)
	}
	return flags
}

// URL is that of a host and port where a member or its proxy listens.
func (t *TLS) URL(address string) string {
	if t.Client != nil {
		return "https://" + address
	}
	return "http://" + address
}

// Handshake says which certificate is shown at an address.
func (t *TLS) Handshake(ctx context.Context, at netip.AddrPort) (serial string, expired bool, err error) {
	conn, err := (&tls.Dialer{Config: t.Client}).DialContext(ctx, "tcp", at.String())
	if invalid, is := errors.AsType[x509.CertificateInvalidError](err); is && invalid.Reason == x509.Expired {
		return pki.Serial(invalid.Cert), true, nil
	} else if err != nil {
		return "", false, err
	}
	return pki.Serial(conn.(*tls.Conn).ConnectionState().PeerCertificates[0]), false, conn.Close()
}
