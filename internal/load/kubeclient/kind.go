package kubeclient

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

// A kindInfo is how the objects of one kind are addressed and written.
type kindInfo struct {
	// api is the path of its group and version.
	api, plural string
	// media is protobuf, as Kubernetes' own components use, where the server has it.
	media string
	// manager is the component that writes it, as managedFields name it.
	manager string
	// bare is what an object takes in etcd with a stamp and no payload.
	bare func(write) int
	// build encodes an object with a mark. parse and parseList read what the server
	// sent, out of its envelope.
	build     func(meta metav1.ObjectMeta, w write, mark string) ([]byte, error)
	parse     func([]byte) (marked, error)
	parseList func([]byte) (metav1.ListMeta, []marked, error)
}

// marked is what is read of an object.
type marked struct {
	metav1.ObjectMeta
	mark string
}

// kinds has the resources that a real API server can be sent.
var kinds = map[plan.Resource]*kindInfo{
	plan.Pods: inProtobuf(
		kindInfo{api: "/api/v1", plural: "pods", manager: "kube-controller-manager", bare: barePod, build: buildPod},
		func(o *metav1.PartialObjectMetadata) marked {
			return marked{o.ObjectMeta, o.Annotations[podAnnotation]}
		},
		func(l *metav1.PartialObjectMetadataList) []metav1.PartialObjectMetadata { return l.Items }),
	plan.Events: inProtobuf(
		kindInfo{api: "/api/v1", plural: "events", manager: "kubelet", bare: bareEvent, build: buildEvent},
		func(o *corev1.Event) marked { return marked{o.ObjectMeta, o.Message} },
		func(l *corev1.EventList) []corev1.Event { return l.Items }),
	plan.Leases: inProtobuf(
		kindInfo{api: "/apis/coordination.k8s.io/v1", plural: "leases", manager: "kubelet", bare: bareLease, build: buildLease},
		func(o *coordinationv1.Lease) marked {
			return marked{o.ObjectMeta, ptr.Deref(o.Spec.HolderIdentity, "")}
		},
		func(l *coordinationv1.LeaseList) []coordinationv1.Lease { return l.Items }),
	plan.ConfigMaps: inProtobuf(
		kindInfo{api: "/api/v1", plural: "configmaps", manager: "controller", bare: bareConfigMap, build: buildConfigMap},
		func(o *corev1.ConfigMap) marked { return marked{o.ObjectMeta, o.Data[configMapKey]} },
		func(l *corev1.ConfigMapList) []corev1.ConfigMap { return l.Items }),
	plan.Reports: {
		api: "/apis/" + reportVersion, plural: reportPlural, media: runtime.ContentTypeJSON,
		manager: "scanner", bare: bareReport, build: buildReport, parse: parseReport, parseList: parseReports,
	},
}

// message is a pointer to a type that protobuf can fill.
type message[T any] interface {
	*T
	Unmarshal([]byte) error
}

func inProtobuf[O, L any, PO message[O], PL interface {
	message[L]
	metav1.ListInterface
}](f kindInfo, one func(PO) marked, many func(PL) []O) *kindInfo {
	f.media = runtime.ContentTypeProtobuf
	f.parse = func(body []byte) (marked, error) {
		object := PO(new(O))
		err := unwrap(body, object)
		return one(object), err
	}
	f.parseList = func(body []byte) (metav1.ListMeta, []marked, error) {
		list := PL(new(L))
		err := unwrap(body, list)
		items := many(list)
		found := make([]marked, len(items))
		for i := range items {
			found[i] = one(&items[i])
		}
		return metav1.ListMeta{ResourceVersion: list.GetResourceVersion(), Continue: list.GetContinue()}, found, err
	}
	return &f
}

// protobufMagic starts the envelope in which Kubernetes keeps and sends protobuf.
const protobufMagic = "k8s\x00"

func wrap(version, kind string, object interface{ Marshal() ([]byte, error) }) ([]byte, error) {
	raw, err := object.Marshal()
	if err != nil {
		return nil, err
	}
	envelope, err := (&runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: version, Kind: kind}, Raw: raw}).Marshal()
	return append([]byte(protobufMagic), envelope...), err
}

func unwrap(body []byte, into interface{ Unmarshal([]byte) error }) error {
	body, isProtobuf := bytes.CutPrefix(body, []byte(protobufMagic))
	if !isProtobuf {
		return errors.New("the API server's answer is not protobuf")
	}
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(body); err != nil {
		return err
	}
	return into.Unmarshal(envelope.Raw)
}

func (f *kindInfo) parseStatus(body []byte) (status metav1.Status, err error) {
	if f.media == runtime.ContentTypeJSON {
		err = json.Unmarshal(body, &status)
	} else {
		err = unwrap(body, &status)
	}
	return status, err
}

// everywhere is the path of the kind's objects in all namespaces.
func (f *kindInfo) everywhere() string { return f.api + "/" + f.plural }

// collection is the path to which an object is posted, given as NAMESPACE/NAME.
func (f *kindInfo) collection(object string) string {
	namespace, _, _ := strings.Cut(object, "/")
	return f.api + "/namespaces/" + namespace + "/" + f.plural
}

func (f *kindInfo) path(object string) string { return f.collection(object) + "/" + nameOf(object) }

func nameOf(object string) string {
	_, name, _ := strings.Cut(object, "/")
	return name
}

var errNoRevision = errors.New("no revision of etcd's")

func revisionOf(resourceVersion string) (int64, error) {
	revision, err := strconv.ParseInt(resourceVersion, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("the resourceVersion %q is %w", resourceVersion, errNoRevision)
	}
	return revision, nil
}
