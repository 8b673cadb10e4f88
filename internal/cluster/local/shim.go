package local

import (
	"github.com/etcdbench/etcdbench/internal/cluster/local/etcdbin"
	"github.com/etcdbench/etcdbench/internal/cluster/local/kubeapiserver"
)

type ControlPlaneConfig = kubeapiserver.Config // shim: kubeapiserver.Config

var ServeIfMember = etcdbin.ServeIfMember   // shim: etcdbin.ServeIfMember
var StartControlPlane = kubeapiserver.Start // shim: kubeapiserver.Start
