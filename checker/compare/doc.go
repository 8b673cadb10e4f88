// Package compare sets the checker beside the validator of etcd's robustness
// suite. It is a module of its own, to keep that suite out of etcdbench's.
package compare
