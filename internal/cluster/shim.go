package cluster

import (
	"context"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/crashlog"
	"github.com/etcdbench/etcdbench/internal/cluster/procfs"
	"github.com/etcdbench/etcdbench/internal/control"
)

var LastWords = crashlog.Reason          // shim: crashlog.Reason
var GaveUp = crashlog.Fatal              // shim: crashlog.Fatal
var ThisMachine = procfs.ThisMachine     // shim: procfs.ThisMachine
var ResidentBytes = procfs.ResidentBytes // shim: procfs.ResidentBytes
var OwnUsage = procfs.OwnUsage           // shim: procfs.OwnUsage

type ControlPlane = APIServerSet // shim: cluster.APIServerSet

// Leader gives way to FindLeader, by hand.
func Leader(ctx context.Context, source Source) (string, error) {
	return FindLeader(ctx, source.Members(), source.Status)
}

// MeetingPlace gives way to Terms.Barrier, by hand.
type MeetingPlace interface {
	Meet(ctx context.Context, group string, own history.Shard, patience time.Duration) (meeting string, absent []int, err error)
}

type Member = control.Member // shim: control.Member
