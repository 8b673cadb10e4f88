package local

import (
	"errors"
	"os"
)

// keepSecret gives a path at which this user's processes can read the content until
// forget is called.
func keepSecret(content []byte) (path string, forget func() error, err error) {
	file, err := os.CreateTemp("", "etcdbench-tls-")
	if err != nil {
		return "", nil, err
	}
	forget = func() error { return os.Remove(file.Name()) }
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		return "", nil, errors.Join(err, forget())
	}
	return file.Name(), forget, nil
}
