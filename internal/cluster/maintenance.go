package cluster

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"golang.org/x/sys/unix"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/etcdbench/etcdbench/internal/control"
)

// AwaitCompaction is as in control.Maintenance. It asks for the same compaction again,
// which etcd refuses, but as a physical one only once the first is done.
func (p *Probe) AwaitCompaction(ctx context.Context, member string, revision int64) error {
	conn, err := p.Conn(member)
	if err != nil {
		return err
	}
	switch _, err = pb.NewKVClient(conn).Compact(ctx, &pb.CompactionRequest{Revision: revision, Physical: true}); {
	case errors.Is(err, rpctypes.ErrGRPCCompacted):
		return nil
	case err == nil:
		return fmt.Errorf("it had not compacted revision %d", revision)
	}
	return err
}

// Defragment is as in control.Maintenance.
func (p *Probe) Defragment(ctx context.Context, member string) error {
	conn, err := p.Conn(member)
	if err == nil {
		_, err = pb.NewMaintenanceClient(conn).Defragment(ctx, &pb.DefragmentRequest{})
	}
	return err
}

// Disarm is as in control.Maintenance.
func (p *Probe) Disarm(ctx context.Context, member string) ([]string, error) {
	conn, err := p.Conn(member)
	if err != nil {
		return nil, err
	}
	client := pb.NewMaintenanceClient(conn)
	active, err := client.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_GET})
	if err != nil {
		return nil, err
	}
	var kinds []string
	for _, alarm := range active.GetAlarms() {
		request := &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.GetMemberID(), Alarm: alarm.GetAlarm()}
		if _, err := client.Alarm(ctx, request); err != nil {
			return nil, err
		}
		kinds = append(kinds, alarm.GetAlarm().String())
	}
	slices.Sort(kinds)
	return slices.Compact(kinds), nil
}

// transferTimeout is many election timeouts. A hand-over that has not worked by then
// has been abandoned.
const transferTimeout = 10 * time.Second

// MoveLeader has the leader hand over, and returns once the new one says that it leads.
func (p *Probe) MoveLeader(ctx context.Context, leader, to string) (evidence string, err error) {
	ctx, cancel := context.WithTimeout(ctx, transferTimeout)
	defer cancel()
	transferee, err := p.Identify(ctx, to)
	if err != nil {
		return "", err
	}
	conn, err := p.Conn(leader)
	if err != nil {
		return "", err
	}
	if _, err := pb.NewMaintenanceClient(conn).MoveLeader(ctx, &pb.MoveLeaderRequest{TargetID: transferee.ID}); err != nil {
		return "", fmt.Errorf("%s did not hand over to %s: %w", leader, to, err)
	}
	status, err := p.Status(ctx, to)
	if err != nil {
		return "", err
	} else if status.Leader != to {
		return "", fmt.Errorf("%s handed over, but %s does not lead", leader, to)
	}
	return fmt.Sprintf("%s took over from %s, in term %d", to, leader, status.Term), nil
}

// Snapshot is as in control.Snapshots. The file takes its space from the disk of dir,
// which is the system's temporary directory if empty.
func (p *Probe) Snapshot(ctx context.Context, member, dir string) (_ *control.Snapshot, err error) {
	conn, err := p.Conn(member)
	if err != nil {
		return nil, err
	}
	client := pb.NewMaintenanceClient(conn)
	before, err := client.Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(dir, "etcdbench-snapshot-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			_ = file.Close()
		}
	}()
	// It holds the cluster's secrets, so it loses its name before it gets its first byte.
	if err := os.Remove(file.Name()); err != nil {
		return nil, err
	}
	var system unix.Statfs_t
	known := unix.Fstatfs(int(file.Fd()), &system) == nil && system.Blocks > 0
	if known && float64(system.Bavail)*float64(system.Bsize) < float64(before.GetDbSize()) {
		return nil, fmt.Errorf("%s has no room for its %d bytes; free some, or for a running cluster set TMPDIR",
			filepath.Dir(file.Name()), before.GetDbSize())
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.Snapshot(ctx, &pb.SnapshotRequest{})
	if err != nil {
		return nil, err
	}
	s := &control.Snapshot{File: file}
	if s.Size, err = receiveSnapshot(stream, file); err != nil {
		return nil, err
	}
	if err := inspectSnapshot(ctx, s); err != nil {
		return nil, fmt.Errorf("reading the snapshot: %w", err)
	}
	if had := before.GetHeader().GetRevision(); s.Revision < had {
		return nil, fmt.Errorf("the snapshot ends at revision %d, though the member had reached %d before", s.Revision, had)
	}
	return s, nil
}

// receiveSnapshot copies a stream, and checks the hash that makes up its last bytes.
func receiveSnapshot(stream grpc.ServerStreamingClient[pb.SnapshotResponse], to io.Writer) (size int64, err error) {
	hash := sha256.New()
	var tail []byte
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return 0, fmt.Errorf("the snapshot broke off after %d bytes: %w", size, err)
		}
		if _, err := to.Write(message.GetBlob()); err != nil {
			return 0, fmt.Errorf("storing the snapshot: %w", err)
		}
		size += int64(len(message.GetBlob()))
		tail = append(tail, message.GetBlob()...)
		body := max(len(tail)-sha256.Size, 0)
		hash.Write(tail[:body])
		tail = tail[:copy(tail, tail[body:])]
	}
	if !bytes.Equal(tail, hash.Sum(nil)) {
		return 0, fmt.Errorf("the snapshot's %d bytes do not match the SHA-256 hash at their end", size)
	}
	return size, nil
}

// DescriptorPath gives a path by which this process can open a file that has no name.
// On macOS, all who open it share one offset.
func DescriptorPath(file *os.File) string {
	path := fmt.Sprintf("/proc/self/fd/%d", file.Fd())
	if _, err := os.Stat(path); err != nil {
		return fmt.Sprintf("/dev/fd/%d", file.Fd())
	}
	return path
}

// inspectSnapshot finds the revision at which etcd would start from a snapshot, and
// counts the keys. The total of etcdutl snapshot status will not do: in older releases
// it counts every revision, lease and member.
func inspectSnapshot(ctx context.Context, s *control.Snapshot) error {
	db, err := bolt.Open(DescriptorPath(s.File), 0o400, &bolt.Options{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	return db.View(func(tx *bolt.Tx) error {
		changes, meta := tx.Bucket([]byte("key")), tx.Bucket([]byte("meta"))
		if changes == nil || meta == nil {
			return errors.New("it is no database of etcd's")
		}
		// An entry's name is its revision, "_", its place in that, and "t" for a delete.
		const putSize = 17
		live := map[string]struct{}{}
		err := changes.ForEach(func(name, entry []byte) error {
			s.LastChange = revisionOf(name)
			switch key := keyOf(entry); {
			case len(key) == 0:
				// A restore with a bump leaves an empty entry.
			case len(name) > putSize:
				delete(live, string(key))
			default:
				live[string(key)] = struct{}{}
			}
			return ctx.Err()
		})
		s.Keys = int64(len(live))
		finished, scheduled := meta.Get([]byte("finishedCompactRev")), meta.Get([]byte("scheduledCompactRev"))
		s.Revision = max(1, s.LastChange, revisionOf(finished), revisionOf(scheduled))
		return err
	})
}

func revisionOf(b []byte) int64 {
	if len(b) < 8 {
		return 0
	}
	return int64(binary.BigEndian.Uint64(b))
}

// keyOf reads the first field of an mvccpb.KeyValue, and so leaves the value on the disk.
func keyOf(entry []byte) []byte {
	field, kind, n := protowire.ConsumeTag(entry)
	if n < 0 || field != 1 || kind != protowire.BytesType {
		return nil
	}
	key, _ := protowire.ConsumeBytes(entry[n:])
	return key
}
