package local

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster/pki"
)

// This file is what faults may do to the members' certificates.

var _ faults.Certificates = (*Cluster)(nil)

// Issue implements faults.Certificates.
func (c *Cluster) Issue(name string, expired bool) (string, error) {
	if expired {
		return c.security.issue(name, time.Now().Add(-time.Second))
	}
	return c.security.issue(name, pki.Lasting())
}

// Handshake implements faults.Certificates.
func (c *Cluster) Handshake(ctx context.Context, name string) (string, bool, error) {
	m, err := c.member(name)
	if err != nil {
		return "", false, err
	}
	serial, expired, err := c.security.handshake(ctx, m.client)
	if err != nil {
		return "", false, err
	}
	toPeers, _, err := c.security.handshake(ctx, m.peer)
	if err == nil && toPeers != serial {
		err = fmt.Errorf("it shows clients the serial %s, and peers %s", serial, toPeers)
	}
	return serial, expired, err
}

func (s *security) handshake(ctx context.Context, at *port) (serial string, expired bool, err error) {
	conn, err := (&tls.Dialer{Config: s.client}).DialContext(ctx, "tcp", at.address().String())
	if invalid, is := errors.AsType[x509.CertificateInvalidError](err); is && invalid.Reason == x509.Expired {
		return pki.Serial(invalid.Cert), true, nil
	} else if err != nil {
		return "", false, err
	}
	return pki.Serial(conn.(*tls.Conn).ConnectionState().PeerCertificates[0]), false, conn.Close()
}
