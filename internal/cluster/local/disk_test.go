package local

import (
	"fmt"
	"strings"
	"testing"

	"github.com/moby/sys/mountinfo"
)

func TestMountOf(t *testing.T) {
	mounts := []*mountinfo.Info{
		{Mountpoint: "/", Source: "root"},
		{Mountpoint: "/data", Source: "covered"},
		{Mountpoint: "/data/fast", Source: "fast"},
		{Mountpoint: "/data", Source: "data"},
	}
	for dir, want := range map[string]string{"/": "root", "/database": "root", "/data": "data", "/data/x": "data", "/data/fast/x": "fast"} {
		if got := mountOf(dir, mounts).Source; got != want {
			t.Errorf("%s lies on %s, want %s", dir, got, want)
		}
	}
}

func TestDiskNotices(t *testing.T) {
	a1, a2 := disk{"ext4", "/dev/sda1", "sda"}, disk{"xfs", "/dev/sda2", "sda"}
	b, memory := disk{"ext4", "/dev/sdb", "sdb"}, disk{"tmpfs", "tmpfs", "tmpfs 0:1"}
	for _, test := range []struct {
		disks []disk
		want  []string
	}{
		{[]disk{a1}, nil},
		{[]disk{a1, b, {}, {}}, nil},
		{[]disk{a1, b, a2}, []string{"shared-device: Members m0, m2 share"}},
		{[]disk{memory, b, memory, b}, []string{"tmpfs: The data of m0, m2 is", "shared-device: Members m1, m3 share"}},
	} {
		var members []*member
		for i, d := range test.disks {
			members = append(members, &member{name: fmt.Sprint("m", i), disk: d})
		}
		got := diskNotices(members)
		if len(got) != len(test.want) {
			t.Fatalf("%v gives %v, want %q", test.disks, got, test.want)
		}
		for i, notice := range got {
			if !strings.HasPrefix(notice.ID+": "+notice.Text, test.want[i]) {
				t.Errorf("%v gives %v, want %q", test.disks, notice, test.want[i])
			}
		}
	}
}
