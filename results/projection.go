package results

// Projection is where the database's size is heading, if the load goes on as measured.
type Projection struct {
	// Summary says it in a sentence.
	Summary string `json:"summary"`
	// QuotaIn is the seconds from the end of the load until the quota is reached, or
	// nil if that is not projected.
	QuotaIn *float64 `json:"quotaIn,omitempty"`
}

var databaseMetrics []Metric

// reportGrowth sets one member's figures of the database's growth in a window.
func (t *traffic) reportGrowth(Metrics, *observations, window) {}

// project returns nil if there is too little to go by. It also sets the projection's metrics.
func (t *traffic) project(Metrics) *Projection { return nil }
