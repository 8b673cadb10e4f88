package volume

import (
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// call is one trapped system call. Its thread waits until it is answered.
type call struct {
	id         uint64
	thread, fd int
	// write is set for all but syncs, and stream for every write but pwrite64, which
	// only bbolt uses. A stream has no offset or length.
	write, stream  bool
	offset, length int64

	// The rest is set by inspect.
	area    area
	inode   inode
	regular bool
	// position is that of a synced file. etcd writes the WAL and snapshots from
	// start to end, so it is where their data ends.
	position int64

	// met holds the rules that it has come to, and counted the stalls that began
	// while another rule held it. The volume's lock guards both.
	met, counted []*Rule
}

type inode uint64

func inodeOf(info fs.FileInfo) inode { return inode(info.Sys().(*syscall.Stat_t).Ino) }

// link leads to the call's file, whatever its name is by now.
func (c *call) link() string {
	return "/proc/" + strconv.Itoa(c.thread) + "/fd/" + strconv.Itoa(c.fd)
}

// inspect finds out, by the call's link, which file of the data directory it is on. The process
// may be killed at any step, and the call then stays one that no journal takes in.
func (c *call) inspect(dir, link string) error {
	path, err := os.Readlink(link)
	if err != nil {
		return err
	}
	if c.area = areaOf(dir, path); c.area == elsewhere {
		return nil
	}
	info, err := os.Stat(link)
	if err != nil {
		return err
	}
	if !c.write && info.Mode().IsRegular() {
		state, err := os.ReadFile(strings.Replace(link, "/fd/", "/fdinfo/", 1))
		if err != nil {
			return err
		}
		if _, err := fmt.Sscanf(string(state), "pos: %d", &c.position); err != nil {
			return fmt.Errorf("reading the position in %s: %w", path, err)
		}
		c.position = min(c.position, info.Size())
	}
	c.inode, c.regular = inodeOf(info), info.Mode().IsRegular()
	return nil
}
