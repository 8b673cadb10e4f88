package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// This file is what a load needs before its objects. None of it is recorded.

// Ready reports whether /readyz says ok.
func (c *Client) Ready(ctx context.Context) bool {
	return c.request(http.MethodGet, "/readyz").Do(quiet(ctx)).Error() == nil
}

// MakeNamespace makes sure that a namespace exists. Its name needs no escaping.
func (c *Client) MakeNamespace(ctx context.Context, name string) error {
	if strings.HasPrefix(name, "kube-") && c.dialer.label != "" {
		return nil
	}
	const namespace = `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q, "labels": %s}}`
	return c.createOwn(ctx, "/api/v1/namespaces", fmt.Sprintf(namespace, name, c.dialer.labels()))
}

// PrepareForPods gives a namespace what admission and the controllers ask of its pods.
func (c *Client) PrepareForPods(ctx context.Context, namespace string) error {
	if c.dialer.label == "" {
		return nil
	}
	// The controller that makes this account may not have got to it yet.
	_, err := c.ensure(ctx, "/api/v1/namespaces/"+namespace+"/serviceaccounts",
		`{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "default"}}`)
	if err != nil {
		return err
	}
	// It goes NotReady in a minute, which must not change how real nodes are treated.
	_, err = c.ensure(ctx, "/api/v1/nodes", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "spec": {"unschedulable": true},
		"metadata": {"name": %q, "labels": {%q: "true", "node.kubernetes.io/exclude-disruption": ""}}}`, idleNode, c.dialer.label))
	return err
}

const reportDefinition = `{
	"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
	"metadata": {"name": "` + reportPlural + `.` + reportGroup + `", "labels": %s},
	"spec": {
		"group": "` + reportGroup + `", "scope": "Namespaced", "names": {"kind": "PolicyReport", "plural": "` + reportPlural + `"},
		"versions": [{
			"name": "v1alpha2", "served": true, "storage": true,
			"schema": {"openAPIV3Schema": {"type": "object", "properties": {"results": {"type": "string"}}}}
		}]
	}
}`

// DefineReports makes sure that the custom resource of Reports is defined.
func (c *Client) DefineReports(ctx context.Context) error {
	return c.createOwn(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(reportDefinition, c.dialer.labels()))
}

// Serves says why the server would not yet serve a kind from its cache, if it would not.
func (c *Client) Serves(ctx context.Context, r plan.Resource) error {
	// Until its cache is filled, a server refuses a list that is not paged.
	_, _, err := send(ctx, c.request(http.MethodGet, kinds[r].collection("default/")).Param("resourceVersion", "0"))
	return err
}

// createOwn is ensure, but among controllers an object that exists is someone else's.
func (c *Client) createOwn(ctx context.Context, collection, object string) error {
	existed, err := c.ensure(ctx, collection, object)
	if existed && c.dialer.label != "" {
		return errors.New("the cluster has one of its own, which the run will not touch; rename or leave out the workload, or use a new cluster")
	}
	return err
}

// ensure creates an object, unless it exists.
func (c *Client) ensure(ctx context.Context, collection, object string) (existed bool, err error) {
	_, _, err = send(ctx, c.request(http.MethodPost, collection).SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(object)))
	if err != nil && classify(err).conflict() {
		return true, nil
	}
	return false, err
}
