package scenarios

// Preload is the database on which the members start. The zero value is an empty one.
type Preload struct{}

type preloadForm struct{ structForm }

func (preloadForm) encode(field) *node { return nil }

// checkPreload judges a cluster's preload beside its other settings.
func (d *decoder) checkPreload(*node, Cluster) {}
