package kind

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// This file keeps a run's objects apart from those of a cluster that existed before it.

const byLabel = "?labelSelector=" + label + "%3Dtrue"

// sharedNamespaces are the cluster's own, in which the load keeps Leases.
var sharedNamespaces = []string{"kube-node-lease", "kube-system"}

func leasesOf(namespace string) string {
	return "/apis/coordination.k8s.io/v1/namespaces/" + namespace + "/leases"
}

func (p *controlPlane) list(ctx context.Context, path string) ([]metav1.PartialObjectMetadata, error) {
	list, err := get[metav1.PartialObjectMetadataList](ctx, p.api, p.url(path))
	return list.Items, err
}

// delete gives no grace period, since no kubelet would end that of the load's pods.
func (p *controlPlane) delete(ctx context.Context, path string) error {
	_, err := p.api.send(ctx, http.MethodDelete, p.url(path), `{"kind": "DeleteOptions", "apiVersion": "v1", "gracePeriodSeconds": 0}`)
	return ignoreStatus(http.StatusNotFound, err)
}

// removeObjects returns once nothing is left that has the label, or that lay in a namespace with it.
func (p *controlPlane) removeObjects(ctx context.Context) error {
	collections := []string{"/api/v1/namespaces", "/api/v1/nodes", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"}
	for _, namespace := range sharedNamespaces {
		collections = append(collections, leasesOf(namespace))
	}
	return retry(ctx, func() (left error) {
		for _, collection := range collections {
			found, err := p.list(ctx, collection+byLabel)
			if err == nil && len(found) > 0 {
				err = errors.Join(fmt.Errorf("%s/%s is still there", collection, found[0].Name), p.removeListed(ctx, collection, found))
			}
			left = errors.Join(left, err)
		}
		return errors.Join(left, p.removeDaemonSetPods(ctx))
	})
}

func (p *controlPlane) removeListed(ctx context.Context, collection string, found []metav1.PartialObjectMetadata) (err error) {
	if collection != "/api/v1/namespaces" {
		return p.delete(ctx, collection+byLabel)
	}
	for _, namespace := range found {
		path := collection + "/" + namespace.Name
		if err = errors.Join(err, p.delete(ctx, path+"/pods")); namespace.DeletionTimestamp == nil {
			err = errors.Join(err, p.delete(ctx, path))
		}
	}
	return err
}

// removeDaemonSetPods deletes the pods that DaemonSets have made for the load's node, which has
// the name of the label.
func (p *controlPlane) removeDaemonSetPods(ctx context.Context) error {
	pods, err := p.list(ctx, "/api/v1/pods?limit=50&fieldSelector=spec.nodeName%3D"+label)
	for _, pod := range pods {
		err = errors.Join(fmt.Errorf("the pod %s is still there", pod.Name), p.delete(ctx, "/api/v1/namespaces/"+pod.Namespace+"/pods/"+pod.Name))
	}
	return err
}

// checkLeasesFree refuses a workload that might write to a Lease of the cluster's own.
func (p *controlPlane) checkLeasesFree(ctx context.Context) error {
	for _, namespace := range sharedNamespaces {
		leases, err := p.list(ctx, leasesOf(namespace))
		if err != nil {
			return err
		}
		for _, w := range p.cfg.Scenario.Workloads {
			own := regexp.MustCompile(`^` + regexp.QuoteMeta(w.Name) + `-\d+$`)
			for _, lease := range leases {
				if w.ViaAPI() && own.MatchString(lease.Name) {
					return fmt.Errorf("it has the Lease %s/%s, which the workload %q might overwrite; give the workload another name", namespace, lease.Name, w.Name)
				}
			}
		}
	}
	return nil
}
