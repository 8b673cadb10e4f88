//go:build !linux

package dbfile

import "os"

func copyRange(to, from *os.File, at, length int64) error {
	return copyThroughMemory(to, from, at, length)
}
