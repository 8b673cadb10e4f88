package results

var operationMetrics = []Metric{
	ofFault("took", "How long an operation took, from its start until it was seen to be done"),
	{Name: "reclaimed", Unit: Bytes, ByFault: true, NeedsFault: true, Doc: "The most by which a defragmentation shrank a member's database"},
}

// reportFigures sets what an operation measured of itself, each for its highest round.
func (f *fault) reportFigures(m Metrics) {
	for _, r := range f.rounds {
		for _, figure := range r.figures {
			m.raise(figure.Metric, figure.Value)
		}
	}
}
