// Package kube is the one way to a real Kubernetes API server, and records all that
// passes, as history.ControlPlane describes. It uses client-go's REST client, with
// neither its rate limiter nor its retries.
package kube

import (
	_ "k8s.io/api/coordination/v1"
	_ "k8s.io/api/core/v1"
	_ "k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	_ "k8s.io/client-go/rest"
)
