package kubeclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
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
	return c.createOwn(ctx, "/api/v1/namespaces", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q, "labels": %s}}`, name, c.dialer.labels()))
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
func (c *Client) Serves(ctx context.Context, k Kind) error {
	// Until its cache is filled, a server refuses a list that is not paged.
	_, _, err := send(ctx, c.request(http.MethodGet, kinds[k].collection("default/")).Param("resourceVersion", "0"))
	return err
}

func (c *Client) ensure(ctx context.Context, collection, object string) error {
	_, err := c.post(ctx, collection, object)
	return err
}

// createOwn is ensure, but among controllers an object that exists is someone else's.
func (c *Client) createOwn(ctx context.Context, collection, object string) error {
	existed, err := c.post(ctx, collection, object)
	if existed && c.dialer.label != "" {
		return errors.New("the cluster has one of its own, which the run will not touch; rename or leave out the workload, or use a new cluster")
	}
	return err
}

func (c *Client) post(ctx context.Context, collection, object string) (existed bool, err error) {
	_, _, err = send(ctx, c.request(http.MethodPost, collection).SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(object)))
	if err != nil && classify(err).conflict() {
		return true, nil
	}
	return false, err
}
