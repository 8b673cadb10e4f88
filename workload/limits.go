package workload

import "time"

// The Kubernetes API server's own limits.
const (
	writeDeadline  = 34 * time.Second
	readDeadline   = 60 * time.Second
	healthDeadline = 2 * time.Second
	listLimit      = 10_000
)

// maxWaiting bounds the operations of one workload that wait at one API server.
// Those beyond it are dropped, and count as errors.
const maxWaiting = 200_000
