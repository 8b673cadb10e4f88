package external

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/gate"
)

// Prefix holds all the keys of one run, and tells its leases. NewPrefix and
// ParsePrefix are the only ways to get one, so that nothing else can be removed.
type Prefix struct{ text string }

// NewPrefix returns a fresh prefix that starts with base.
func NewPrefix(base string) (Prefix, error) {
	if err := checkBase(base); err != nil {
		return Prefix{}, err
	}
	var id [8]byte
	_, _ = rand.Read(id[:]) // It never fails.
	return Prefix{fmt.Sprintf("%setcdbench-%x/", base, id)}, nil
}

// ParsePrefix accepts only what NewPrefix can return.
func ParsePrefix(text string) (Prefix, error) {
	if base, ok := gate.CutRunDir(text); !ok || checkBase(base) != nil {
		return Prefix{}, fmt.Errorf("%q is not a run's own prefix; give the one that the run printed, "+
			"which looks like /etcdbench-0123456789abcdef/", text)
	}
	return Prefix{text}, nil
}

func checkBase(base string) error {
	switch {
	case base == "":
		return errors.New("the prefix is empty; give one such as /team-a/")
	case !utf8.ValidString(base) || strings.ContainsFunc(base, unicode.IsControl):
		return fmt.Errorf("the prefix %q has characters that cannot be printed", base)
	case gate.RunDir.MatchString(base):
		return fmt.Errorf("the prefix %q lies in another run's own; give the part before etcdbench-", base)
	}
	for _, root := range cluster.KubernetesRoots {
		if name := strings.TrimSuffix(root, "/"); strings.HasPrefix(base, name) || strings.Contains(base+"/", root) {
			return fmt.Errorf("the prefix %q has %s in it, where Kubernetes keeps its objects; give another", base, name)
		}
	}
	return nil
}

// barrier gives the prefix, beside this one, that all runs of a group work out alike.
func (p Prefix) barrier(group string) Prefix {
	sum := sha256.Sum256([]byte(group))
	return Prefix{gate.RunDir.ReplaceAllLiteralString(p.text, fmt.Sprintf("etcdbench-%x/", sum[:8]))}
}

// siblings starts the prefix of every run and barrier that has the same base.
func (p Prefix) siblings() string { return gate.RunDir.ReplaceAllLiteralString(p.text, "etcdbench-") }

func (p Prefix) String() string { return p.text }

// end is the first key after those with the prefix, whose last byte is a slash.
func (p Prefix) end() string { return strings.TrimSuffix(p.text, "/") + "0" }

// count asks for the number of its keys.
func (p Prefix) count() *pb.RangeRequest {
	return &pb.RangeRequest{Key: []byte(p.text), RangeEnd: []byte(p.end()), CountOnly: true}
}

// leaseBits is how many low bits of a lease's ID count the run's leases. The 40
// above them come from the prefix.
const leaseBits = 24

// FirstLease is the ID of the run's first lease. It goes through a hash, so that no prefix that a
// person makes up leads to the round IDs that a person might give to leases.
func (p Prefix) FirstLease() int64 {
	sum := sha256.Sum256([]byte(p.text))
	positive := int64(binary.BigEndian.Uint64(sum[:]) >> 1)
	return positive>>leaseBits<<leaseBits + 1
}

// heartbeat is the ID of the lease that shows the run to be live.
func (p Prefix) heartbeat() int64 { return p.FirstLease() - 1 }

func (p Prefix) ownsLease(id int64) bool { return id>>leaseBits == p.FirstLease()>>leaseBits }
