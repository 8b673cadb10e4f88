// Package security sets up the mutual TLS and etcd's own authentication of a local cluster.
//
// TLS and Auth each give the flags that a member needs, and their zero values give none,
// so a cluster treats them alike whether or not they are on. etcd takes keys only as
// files. Secrets gives them paths that, on Linux, reach no disk and end with this process.
package security

import "errors"

// Secrets is the keys that one owner has given a path. The zero value has none.
type Secrets []*secret

// Keep gives a path at which this user's processes can read the content, until Forget.
func (s *Secrets) Keep(content []byte) (path string, err error) {
	kept, err := keepSecret(content)
	if err != nil {
		return "", err
	}
	*s = append(*s, kept)
	return kept.path, nil
}

// Forget ends all of them.
func (s Secrets) Forget() (err error) {
	for _, kept := range s {
		err = errors.Join(err, kept.forget())
	}
	return err
}
