package faults

// Flag is an etcd flag, to be passed as the one argument --Name=Value.
type Flag struct {
	Name  string
	Value string
}
