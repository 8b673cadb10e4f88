package workload

import (
	"fmt"
	"iter"
)

// A resource is a kind of Kubernetes object.
type resource struct {
	// path is its folder in the registry.
	path string
	// cached says that each API server lists and watches it.
	cached bool
	// custom resources are stored as JSON, and the others as protobuf.
	custom bool
	// encrypted ones look encrypted, whatever the others do.
	encrypted bool
}

var (
	pods         = resource{path: "pods", cached: true}
	events       = resource{path: "events"}
	leaseObjects = resource{path: "leases", cached: true}
	configMaps   = resource{path: "configmaps", cached: true}
	reports      = resource{path: "wgpolicyk8s.io/policyreports", cached: true, custom: true}
)

// resourceNamed holds the values of the setting resource.
var resourceNamed = map[string]resource{
	"pods": pods, "events": events, "leases": leaseObjects, "configmaps": configMaps, "reports": reports,
}

// plainObjects is a population with no life of its own.
type plainObjects struct {
	objects []object
	size    int
}

func newPlainObjects(p env, size int) plainObjects {
	objects := make([]object, p.objects)
	for i := range objects {
		objects[i].number, objects[i].name = int64(i), fmt.Sprintf("%s/object-%d", p.name, i)
	}
	return plainObjects{objects, size}
}

func (p plainObjects) population() iter.Seq[operation] {
	return func(yield func(operation) bool) {
		for i := range p.objects {
			if !yield(operation{kind: "create", object: &p.objects[i], size: p.size, do: create}) {
				return
			}
		}
	}
}
