// Package crosscheck sets etcdbench's checker beside etcd's robustness validator:
// both judge the same generated histories, and both are timed on one.
//
// It is a module of its own, so that the validator's dependencies stay out of
// etcdbench. It shares no code with the checker or with the checker's simulation,
// so that one mistake about etcd is not made on both sides.
package crosscheck
