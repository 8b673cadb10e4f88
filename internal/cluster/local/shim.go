package local

import (
	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/internal/cluster"
	"github.com/etcdbench/etcdbench/internal/cluster/local/datadir"
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/cluster/local/kubeapiserver"
	"github.com/etcdbench/etcdbench/internal/cluster/local/space"
)

type Scratch = datadir.Scratch                 // shim: datadir.Scratch
type ControlPlaneConfig = kubeapiserver.Config // shim: kubeapiserver.Config

const WhereToGetAPIServer = kubeapiserver.WhereToGet // shim: kubeapiserver.WhereToGet
var NewScratch = datadir.NewScratch                  // shim: datadir.NewScratch
var DefaultDataDir = datadir.Default                 // shim: datadir.Default
var CheckDataDirs = datadir.Check                    // shim: datadir.Check
var CheckSpace = space.Check                         // shim: space.Check
var CheckBinary = etcdbin.Check                      // shim: etcdbin.Check
var ServeIfMember = etcdbin.ServeIfMember            // shim: etcdbin.ServeIfMember
var StartControlPlane = kubeapiserver.Start          // shim: kubeapiserver.Start
var CheckControlPlane = kubeapiserver.CheckSettings  // shim: kubeapiserver.CheckSettings
var CheckAPIServer = kubeapiserver.CheckBinary       // shim: kubeapiserver.CheckBinary

var Target = cluster.Target{ // by hand: local.Offers().Has(fault.Needs())
	Name: "a local cluster (the default, or --etcd PATH)",
	Can:  func(fault faults.Spec) bool { return Offers().Has(fault.Needs()) },
}
