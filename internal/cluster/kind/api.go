package kind

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdbench/etcdbench/internal/sleep"
)

// apiClient asks the API servers what is no part of the load, and of the history.
type apiClient struct{ client *http.Client }

func newAPIClient(login *tls.Config) apiClient {
	return apiClient{&http.Client{Transport: &http.Transport{TLSClientConfig: login}, Timeout: 70 * time.Second}}
}

func (a apiClient) close() { a.client.CloseIdleConnections() }

// A statusError is an answer with an error's status.
type statusError struct {
	status  int
	message string
}

func (r *statusError) Error() string { return fmt.Sprintf("%d %.300s", r.status, r.message) }

// ignoreStatus drops the error of an answer with a status.
func ignoreStatus(status int, err error) error {
	if r, is := errors.AsType[*statusError](err); is && r.status == status {
		return nil
	}
	return err
}

func (a apiClient) send(ctx context.Context, verb, url, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, verb, url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := a.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode < http.StatusMultipleChoices {
		return answer, err
	}
	status := metav1.Status{Message: response.Status}
	_ = json.Unmarshal(answer, &status) // /readyz answers in plain text.
	return nil, &statusError{response.StatusCode, status.Message}
}

func get[Object any](ctx context.Context, a apiClient, url string) (object Object, err error) {
	answer, err := a.send(ctx, http.MethodGet, url, "")
	if err != nil {
		return object, err
	}
	err = json.Unmarshal(answer, &object)
	return object, err
}

// retry repeats a step that is safe to repeat, and gives its last error if ctx ends first.
func retry(ctx context.Context, step func() error) error {
	var last error
	for {
		err := step()
		if err == nil {
			return nil
		}
		if last == nil || ctx.Err() == nil {
			last = err
		}
		if !sleep.For(ctx, 250*time.Millisecond) {
			return fmt.Errorf("%w: %w", last, context.Cause(ctx))
		}
	}
}

// byLabel tells a run's objects from those of a cluster that existed before it.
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
