// Package fidelity has only tests. They compare what the imitated API server sends to
// etcd with what a real one sends for the same pattern, and what each costs.
package fidelity
