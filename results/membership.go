package results

import "github.com/etcdbench/etcdbench/history"

var membershipMetrics []Metric

// reportLife sets the figures of one member's starts and ends in a window.
func (t *timeline) reportLife(Metrics, string, window) {}

// everyMember lists the members that ever belonged to the cluster.
func (t *timeline) everyMember() []history.Member { return t.cluster.Members }
