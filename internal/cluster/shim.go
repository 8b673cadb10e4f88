package cluster

import (
	"github.com/etcdbench/etcdbench/internal/cluster/crashlog"
	"github.com/etcdbench/etcdbench/internal/cluster/procfs"
)

var LastWords = crashlog.Reason          // shim: crashlog.Reason
var GaveUp = crashlog.Fatal              // shim: crashlog.Fatal
var ThisMachine = procfs.ThisMachine     // shim: procfs.ThisMachine
var ResidentBytes = procfs.ResidentBytes // shim: procfs.ResidentBytes
var OwnUsage = procfs.OwnUsage           // shim: procfs.OwnUsage
