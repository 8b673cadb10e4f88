// Package pki makes the certificates of one run.
//
// An Authority signs for members and for their clients. It is made anew for a local
// cluster, or loaded from a kind cluster, whose API servers trust only their own CA.
// Certificates and keys are returned in memory, and this package writes no file.
package pki

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"slices"
	"time"
)

// Authority is a CA whose key never leaves this process's memory. What it signs is
// good only for the loopback address.
type Authority struct{ own *tls.Certificate }

// New makes an authority.
func New() (*Authority, error) {
	own, err := issue(nil, &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcdbench CA"}, NotAfter: Lasting(),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return &Authority{own}, err
}

// Load gives the authority of someone else's certificate and key, which are PEM.
func Load(certificate, key []byte) (*Authority, error) {
	own, err := tls.X509KeyPair(certificate, key)
	return &Authority{&own}, err
}

// Lasting is a time of expiry after the end of the longest run.
func Lasting() time.Time { return time.Now().AddDate(0, 2, 0) }

// Certificate gives the authority's own, as PEM.
func (a *Authority) Certificate() []byte { return encode("CERTIFICATE", a.own.Leaf.Raw) }

// Member gives a new certificate and its key in one PEM file, for use with clients
// and with peers.
func (a *Authority) Member(expires time.Time) (file []byte, serial string, err error) {
	member, err := issue(a.own, &x509.Certificate{
		Subject: pkix.Name{CommonName: "etcdbench member"}, NotAfter: expires,
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, "", err
	}
	key, err := x509.MarshalPKCS8PrivateKey(member.PrivateKey)
	return slices.Concat(encode("CERTIFICATE", member.Leaf.Raw), encode("PRIVATE KEY", key)), Serial(member.Leaf), err
}

// User gives a configuration that trusts the members, and is trusted by them. A Kubernetes
// API server reads the name and the groups.
func (a *Authority) User(name string, groups ...string) (*tls.Config, error) {
	client, err := issue(a.own, &x509.Certificate{
		Subject: pkix.Name{CommonName: name, Organization: groups}, NotAfter: Lasting(),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	roots.AddCert(a.own.Leaf)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{*client}, MinVersion: tls.VersionTLS12}, nil
}

// Serial gives a certificate's serial number in hexadecimal.
func Serial(certificate *x509.Certificate) string { return fmt.Sprintf("%X", certificate.SerialNumber) }

func encode(kind string, der []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})
}

// issue makes a key and its certificate, which signs itself if there is no CA.
func issue(ca *tls.Certificate, template *x509.Certificate) (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	// The clock may be set back during a run.
	template.NotBefore = time.Now().AddDate(0, 0, -1)
	// People read the serial in a result, so it is short.
	if template.SerialNumber, err = rand.Int(rand.Reader, big.NewInt(1<<48)); err != nil {
		return nil, err
	}
	if ca == nil {
		ca = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, ca.Leaf, key.Public(), ca.PrivateKey)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}, err
}
