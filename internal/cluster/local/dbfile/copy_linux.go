package dbfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// copyRange leaves the work to the kernel, which shares the blocks on a file system
// such as XFS or Btrfs.
func copyRange(to, from *os.File, at, length int64) error {
	for read, written, end := at, at, at+length; read < end; {
		if n, err := unix.CopyFileRange(int(from.Fd()), &read, int(to.Fd()), &written, int(end-read), 0); err != nil || n == 0 {
			// It cannot cross file systems. Any other trouble will come up again.
			return copyThroughMemory(to, from, at, length)
		}
	}
	return nil
}
