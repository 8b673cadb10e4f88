package history

// Shard says which share of a scenario's load a run took. Its history has its own clock,
// and its own Cluster.Prefix.
type Shard struct {
	// Index counts from zero.
	Index int `json:"index"`
	Count int `json:"count"`
}

// Merge describes a history that was put together from those of shards, with the start
// of each one's load at the same time. It gives their figures, but cannot be checked: a
// verdict needs each shard's own history.
type Merge struct {
	Count int `json:"count"`
	// Shards has the indexes of those that were there, in order.
	Shards []int `json:"shards"`
}
