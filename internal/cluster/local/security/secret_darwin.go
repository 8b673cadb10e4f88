package security

import (
	"errors"
	"os"
)

// A secret has a path at which this user's processes can read it until forget is called.
type secret struct{ path string }

func keepSecret(content []byte) (*secret, error) {
	file, err := os.CreateTemp("", "etcdbench-tls-")
	if err != nil {
		return nil, err
	}
	s := &secret{file.Name()}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return nil, errors.Join(err, s.forget())
	}
	return s, nil
}

// replace changes the content in one step, so that no reader sees a part of it.
func (s *secret) replace(content []byte) error {
	next, err := keepSecret(content)
	if err != nil {
		return err
	}
	if err := os.Rename(next.path, s.path); err != nil {
		return errors.Join(err, next.forget())
	}
	return nil
}

func (s *secret) forget() error { return os.Remove(s.path) }
