package datadir

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/etcdbench/etcdbench/history"
)

// Disk is where a directory lies. Its fields are empty if the system will not say.
type Disk struct {
	FileSystem, Device string
	// drive is the same for directories whose writes compete, such as those on two
	// partitions of one drive.
	drive string
}

func diskOf(dir string) Disk {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return Disk{}
	}
	mounts, err := mountinfo.GetMounts(nil)
	if err != nil {
		return Disk{}
	}
	mount := mountOf(dir, mounts)
	if mount == nil {
		return Disk{}
	}
	return Disk{FileSystem: mount.FSType, Device: mount.Source, drive: driveOf(mount)}
}

// mountOf finds the innermost mount that holds dir, and of several at one point
// the last, which covers the others.
func mountOf(dir string, mounts []*mountinfo.Info) *mountinfo.Info {
	var best *mountinfo.Info
	for _, mount := range mounts {
		holds := strings.HasPrefix(dir+"/", strings.TrimSuffix(mount.Mountpoint, "/")+"/")
		if holds && (best == nil || len(mount.Mountpoint) >= len(best.Mountpoint)) {
			best = mount
		}
	}
	return best
}

func driveOf(mount *mountinfo.Info) string {
	if !strings.HasPrefix(mount.Source, "/") {
		// A source such as "overlay" is only a label, which unrelated mounts share.
		return fmt.Sprintf("%s %d:%d", mount.Source, mount.Major, mount.Minor)
	}
	// In Linux's /sys, a partition is a directory inside its drive's.
	device, err := filepath.EvalSymlinks(fmt.Sprintf("/sys/dev/block/%d:%d", mount.Major, mount.Minor))
	if err != nil {
		return mount.Source
	}
	if _, err := filepath.EvalSymlinks(filepath.Join(device, "partition")); err == nil {
		return filepath.Dir(device)
	}
	return device
}

func (d Disk) inMemory() bool {
	return slices.Contains([]string{"tmpfs", "ramfs", "devtmpfs"}, d.FileSystem)
}

// Notices says where the disk figures are not what production would give.
func Notices(dirs []Dir) []history.Notice {
	var inMemory, drives []string
	sharers, devices := map[string][]string{}, map[string]string{}
	for _, dir := range dirs {
		switch drive := dir.Disk.drive; {
		case dir.Disk.inMemory():
			inMemory = append(inMemory, dir.Member)
		case drive != "":
			if sharers[drive] == nil {
				drives = append(drives, drive)
				devices[drive] = dir.Disk.Device
			}
			sharers[drive] = append(sharers[drive], dir.Member)
		}
	}
	var notices []history.Notice
	if inMemory != nil {
		notices = append(notices, history.Notice{ID: "tmpfs", Text: fmt.Sprintf(
			"The data of %s is in memory (tmpfs), so the disk figures mean nothing. Point --data-dir at a real disk.",
			strings.Join(inMemory, ", "))})
	}
	for _, drive := range drives {
		if len(sharers[drive]) > 1 {
			notices = append(notices, history.Notice{ID: "shared-device", Text: fmt.Sprintf(
				"Members %s share one device (%s), which they would not in production. Repeat --data-dir to give each its own.",
				strings.Join(sharers[drive], ", "), devices[drive])})
		}
	}
	return notices
}
