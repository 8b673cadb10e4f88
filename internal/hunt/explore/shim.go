package explore

import "github.com/etcdbench/etcdbench/internal/hunt"

type Etcd = hunt.Etcd     // shim: hunt.Etcd
type Runner = hunt.Runner // shim: hunt.Runner
