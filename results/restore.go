package results

var backupMetrics []Metric

// reportRestores sets the price of the restores in one of t.windows.
func (t *traffic) reportRestores(Metrics, int) {}
