package kubeclient

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/etcdbench/etcdbench/history"
)

// A callError is how a call or a watch ended, if not in success.
type callError struct {
	// status is zero if no answer came.
	status  int
	message string
	// subject is the name of the object that the answer is about, and own says that
	// the call was about that object too.
	subject string
	own     bool
	gaveUp  bool
}

func classify(err error) *callError {
	if e, done := errors.AsType[*callError](err); done {
		return e
	}
	if answered, is := errors.AsType[*apierrors.StatusError](err); is {
		return fromStatus(answered.Status())
	}
	e := &callError{gaveUp: errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)}
	// With the URL in it, no two messages would be counted together.
	if sending, is := errors.AsType[*url.Error](err); is {
		err = sending.Err
	}
	if e.message = withoutSource(err.Error()); strings.Contains(e.message, "stream error: stream ID") {
		e.message = "the API server broke its answer off"
	}
	return e
}

var source = regexp.MustCompile(`\S+:\d+->`)

// withoutSource drops a connection's own address, whose port is new each time.
func withoutSource(message string) string { return source.ReplaceAllLiteralString(message, "") }

func fromStatus(s metav1.Status) *callError {
	reason := cmp.Or(string(s.Reason), strings.ReplaceAll(http.StatusText(int(s.Code)), " ", ""))
	e := &callError{status: int(s.Code), message: fmt.Sprintf("%d %s: %s", s.Code, reason, withoutSource(strings.TrimPrefix(s.Message, reason+": ")))}
	if s.Details != nil {
		e.subject = s.Details.Name
	}
	return e
}

// about takes the name of the call's object out of the message, so that the errors
// of all objects are counted together.
func (e *callError) about(name string) *callError {
	if name != "" {
		e.message = strings.ReplaceAll(e.message, name, "NAME")
		e.own = e.subject == name
	}
	return e
}

func (e *callError) Error() string { return e.message }

// missing tells an object that does not exist from a namespace or a kind that does not.
func (e *callError) missing() bool { return e.status == http.StatusNotFound && e.own }

func (e *callError) conflict() bool { return e.status == http.StatusConflict }

// refusals are the statuses that come only before anything is stored. A 500 is not
// among them, even for a full database: etcd may store a put and still report that. Nor is
// a 409 that is no reply, such as a binding's: it may wrap an error of etcd's, or follow
// the server's own first attempt.
var refusals = []int{
	http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusMethodNotAllowed,
	http.StatusGone, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType,
	http.StatusUnprocessableEntity, http.StatusTooManyRequests,
}

func (e *callError) outcome() history.Outcome {
	if slices.Contains(refusals, e.status) {
		return history.Failed
	}
	return history.Unknown
}

// TimedOut reports whether err ended a wait: by the caller's deadline, the API
// server's or etcd's.
func TimedOut(err error) bool {
	e, isOurs := errors.AsType[*callError](err)
	return isOurs && (e.gaveUp || e.status == http.StatusGatewayTimeout ||
		strings.Contains(e.message, "etcdserver: request timed out") || strings.Contains(e.message, context.DeadlineExceeded.Error()))
}

// Unavailable reports whether err shows a server that does not serve, as against one
// that turned a request down.
func Unavailable(err error) bool {
	e, isOurs := errors.AsType[*callError](err)
	return isOurs && (e.status == 0 || e.status == http.StatusServiceUnavailable || TimedOut(err))
}

// Transient reports whether a read that ended in err may succeed if it is made afresh.
func Transient(err error) bool {
	e, isOurs := errors.AsType[*callError](err)
	return isOurs && (e.outcome() == history.Unknown || e.status == http.StatusGone || e.status == http.StatusTooManyRequests)
}
