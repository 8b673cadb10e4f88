// Command etcdbench loads an etcd cluster as Kubernetes does, breaks it, and checks
// every answer.
package main

import (
	"os"

	"github.com/etcdbench/etcdbench/internal/cli"
)

func main() { os.Exit(cli.Main()) }
