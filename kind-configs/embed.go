// Package kindconfigs holds the cluster files that --kind knows by name. The kind
// command takes them too.
package kindconfigs

import "embed"

// Files has NAME.yaml for each.
//
//go:embed *.yaml
var Files embed.FS
