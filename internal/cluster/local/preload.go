package local

import (
	"context"

	"github.com/etcdbench/etcdbench/history"
)

// preloaded is what the members' first database held. The zero value is nothing.
type preloaded struct{}

// preload fills the members' folders before they first start.
func (c *Cluster) preload(context.Context, Config) error { return nil }

// describe says what a preload means for the run.
func (preloaded) describe(*history.Cluster) {}
