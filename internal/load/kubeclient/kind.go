package kubeclient

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// Kind is a kind of object.
type Kind int

// The kinds of object that workloads write.
const (
	Pods Kind = iota
	Events
	Leases
	ConfigMaps
	Reports
	kindCount
)

// A kindInfo is how the objects of one kind are addressed and written.
type kindInfo struct {
	// api is the path of its group and version, and dir its place in etcd.
	api, plural, dir string
	// media is protobuf, as Kubernetes' own components use, where the server has it.
	media string
	// manager is the component that writes it, as managedFields name it.
	manager string
	// bare is what an object takes in etcd with a stamp and no payload.
	bare func(Write) int
	// build encodes an object with a mark. parse and parseList read what the server
	// sent, out of its envelope.
	build     func(meta metav1.ObjectMeta, w Write, mark string) ([]byte, error)
	parse     func([]byte) (marked, error)
	parseList func([]byte) (metav1.ListMeta, []marked, error)
}

// marked is what is read of an object.
type marked struct {
	metav1.ObjectMeta
	mark string
}

var kinds = [kindCount]kindInfo{
	Pods: inProtobuf(kindInfo{api: "/api/v1", plural: "pods", dir: "pods", manager: "kube-controller-manager", bare: barePod, build: buildPod},
		func(o *metav1.PartialObjectMetadata) marked {
			return marked{o.ObjectMeta, o.Annotations[podAnnotation]}
		},
		func(l *metav1.PartialObjectMetadataList) (metav1.ListMeta, []metav1.PartialObjectMetadata) {
			return l.ListMeta, l.Items
		}),
	Events: inProtobuf(kindInfo{api: "/api/v1", plural: "events", dir: "events", manager: "kubelet", bare: bareEvent, build: buildEvent},
		func(o *corev1.Event) marked { return marked{o.ObjectMeta, o.Message} },
		func(l *corev1.EventList) (metav1.ListMeta, []corev1.Event) { return l.ListMeta, l.Items }),
	Leases: inProtobuf(kindInfo{api: "/apis/coordination.k8s.io/v1", plural: "leases", dir: "leases", manager: "kubelet", bare: bareLease, build: buildLease},
		func(o *coordinationv1.Lease) marked {
			return marked{o.ObjectMeta, ptr.Deref(o.Spec.HolderIdentity, "")}
		},
		func(l *coordinationv1.LeaseList) (metav1.ListMeta, []coordinationv1.Lease) {
			return l.ListMeta, l.Items
		}),
	ConfigMaps: inProtobuf(kindInfo{api: "/api/v1", plural: "configmaps", dir: "configmaps", manager: "controller", bare: bareConfigMap, build: buildConfigMap},
		func(o *corev1.ConfigMap) marked { return marked{o.ObjectMeta, o.Data[configMapKey]} },
		func(l *corev1.ConfigMapList) (metav1.ListMeta, []corev1.ConfigMap) { return l.ListMeta, l.Items }),
	Reports: {
		api: "/apis/" + reportVersion, plural: reportPlural, dir: reportGroup + "/" + reportPlural, media: runtime.ContentTypeJSON,
		manager: "scanner", bare: bareReport, build: buildReport, parse: parseReport, parseList: parseReports,
	},
}

// message is a pointer to a type that protobuf can fill.
type message[T any] interface {
	*T
	Unmarshal([]byte) error
}

func inProtobuf[O, L any, PO message[O], PL message[L]](f kindInfo, one func(PO) marked, many func(PL) (metav1.ListMeta, []O)) kindInfo {
	f.media = runtime.ContentTypeProtobuf
	f.parse = func(body []byte) (marked, error) {
		object := PO(new(O))
		err := unwrap(body, object)
		return one(object), err
	}
	f.parseList = func(body []byte) (metav1.ListMeta, []marked, error) {
		list := PL(new(L))
		err := unwrap(body, list)
		meta, items := many(list)
		found := make([]marked, len(items))
		for i := range items {
			found[i] = one(&items[i])
		}
		return meta, found, err
	}
	return f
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

// latest holds, for each kind, the highest revision that one of its objects was seen at.
type latest [kindCount]atomic.Int64

func (l *latest) raise(k Kind, revision int64) {
	for old := l[k].Load(); revision > old && !l[k].CompareAndSwap(old, revision); {
		old = l[k].Load()
	}
}

// Latest is the highest revision at which an object of the kind is known to have
// changed. An API server cannot be asked how far a watch has come, so that is the most
// that one can be awaited for.
func (d *Dialer) Latest(k Kind) int64 { return d.latest[k].Load() }
