package kube

import (
	"context"
	"fmt"
	"net/http"

	"k8s.io/apimachinery/pkg/runtime"
)

// This file is what a load needs before its objects. None of it is recorded.

// Ready reports whether /readyz says ok.
func (c *Client) Ready(ctx context.Context) bool {
	return c.request(http.MethodGet, "/readyz").Do(quiet(ctx)).Error() == nil
}

// MakeNamespace makes sure that a namespace exists. Its name needs no escaping.
func (c *Client) MakeNamespace(ctx context.Context, name string) error {
	return c.ensure(ctx, "/api/v1/namespaces", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q}}`, name))
}

const reportDefinition = `{
	"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
	"metadata": {"name": "` + reportPlural + `.` + reportGroup + `"},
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
	return c.ensure(ctx, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", reportDefinition)
}

// Serves says why the server would not yet serve a kind from its cache, if it would not.
func (c *Client) Serves(ctx context.Context, k Kind) error {
	// Until its cache is filled, a server refuses a list that is not paged.
	_, _, err := send(ctx, c.request(http.MethodGet, kinds[k].collection("default/")).Param("resourceVersion", "0"))
	return err
}

func (c *Client) ensure(ctx context.Context, collection, object string) error {
	_, _, err := send(ctx, c.request(http.MethodPost, collection).SetHeader("Content-Type", runtime.ContentTypeJSON).Body([]byte(object)))
	if err != nil && classify(err).conflict() {
		return nil
	}
	return err
}
