// Package load sends the traffic of one run, and records all that it does.
//
// A [Load] takes workloads in the terms of package plan, and gives each of their parts a
// driver. An operation then goes this way:
//
//	pattern ─▶ driver ─▶ balancer ─▶ queue ─▶ store ─▶ client ─▶ etcd, or a real API server
//
// The driver asks the pattern for it when it is due, whatever became of the earlier ones.
// The balancer picks its object's API server, or another if that one is failing. The queue
// keeps the operations on one object in order, and bounds the workers. The store is that of
// an imitated API server (package apiserver) or of a real one (package kubeclient). The client
// records each request, and the driver the operation, whose latency counts from when it was due.
//
// Around that, preload.go and populate.go make the starting objects, background.go runs the
// watches and tasks of the API servers, operator.go serves the faults that are requests, and
// closing.go reads the final state that the checker compares the history with.
package load
