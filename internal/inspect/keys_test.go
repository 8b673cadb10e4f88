package inspect

import (
	"strings"
	"testing"
	"unicode"
)

func TestKeysAreSortedAsKubernetesLaysThemOut(t *testing.T) {
	for key, want := range map[string]string{
		"/registry/pods/shop/web-1":                                     "pods in shop",
		"/registry/minions/node-1":                                      "nodes in ",
		"/registry/namespaces/shop":                                     "namespaces in ",
		"/registry/services/specs/shop/web":                             "services in shop",
		"/registry/services/endpoints/shop/web":                         "endpoints in shop",
		"/registry/clusterroles/system:node":                            "clusterroles in ",
		"/registry/masterleases/10.0.0.1":                               "masterleases in ",
		"/registry/cert-manager.io/certificates/shop/web":               "certificates.cert-manager.io in shop",
		"/registry/cert-manager.io/clusterissuers/main":                 "clusterissuers.cert-manager.io in ",
		"/registry/apiextensions.k8s.io/customresourcedefinitions/a.io": "customresourcedefinitions.apiextensions.k8s.io in ",
		"/kubernetes.io/secrets/shop/registry":                          "secrets in shop",
		"/kubernetes.io/pods/registry/pods":                             "pods in registry",
		"/openshift.io/routes/shop/web":                                 "routes in shop",
		"/openshift.io/oauth/accesstokens/sha256~a":                     "oauthaccesstokens in ",
		"/tenant-a/registry/pods/shop/web":                              "pods in shop",
		"/own/secrets/shop/db":                                          "secrets in shop",
		"/registry/services/payroll/10.0.0.1":                           "/registry/ in ",
		"/registry/no-name-/shop/web":                                   "/registry/ in ",
		"/registry/health":                                              "/registry/ in ",
		"/registry/example.com/private":                                 "/registry/ in ",
		"/calico/ipam/v2/block":                                         "/calico/ in ",
		"locks:one":                                                     "locks: in ",
		"compact_rev_key":                                               "(no prefix) in ",
	} {
		if at := newLocator("/own").locate(key); at.name()+" in "+at.namespace != want {
			t.Errorf("%s is %s in %s, want %s", key, at.name(), at.namespace, want)
		}
	}
}

func FuzzKeyAndValue(f *testing.F) {
	f.Add("/registry/a.b/c/d/e", leaseAt(f, 1))
	f.Fuzz(func(t *testing.T, key string, value []byte) {
		if at := newLocator("").locate(key); !strings.HasPrefix(key, at.prefix) || strings.ContainsFunc(escape(key)+at.name(), unicode.IsControl) {
			t.Errorf("%q lies at %+v", key, at)
		}
		encodingOf(value)
		renewTime(value)
	})
}
