//go:build !linux

package etcdclient

import (
	"crypto/tls"

	"google.golang.org/grpc"
)

func withSockets(string, *tls.Config) grpc.DialOption { return grpc.EmptyDialOption{} }
