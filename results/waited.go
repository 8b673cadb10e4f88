package results

import "github.com/etcdbench/etcdbench/history"

// CountsInLatency says whether an operation's time is part of the metric latency.
func CountsInLatency(op *history.Operation) bool { return waited(op) }
