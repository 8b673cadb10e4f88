package etcdclient

import (
	"context"
	"errors"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/etcdbench/etcdbench/history"
)

// A callError is how a call or a stream ended, if not in a reply.
type callError struct {
	code    codes.Code
	message string
}

func classify(err error) *callError {
	s, isStatus := status.FromError(err)
	if !isStatus {
		s = status.FromContextError(err)
	}
	return &callError{code: s.Code(), message: s.Message()}
}

func (e *callError) Error() string { return e.message }

// Is matches the errors of package rpctypes whose names start with ErrGRPC.
func (e *callError) Is(target error) bool {
	s, isStatus := status.FromError(target)
	return isStatus && s.Code() == e.code && s.Message() == e.message
}

// rejections are what etcd answers to a request that is invalid, or does not fit its state.
var rejections = []error{
	rpctypes.ErrGRPCEmptyKey,
	rpctypes.ErrGRPCKeyNotFound,
	rpctypes.ErrGRPCValueProvided,
	rpctypes.ErrGRPCLeaseProvided,
	rpctypes.ErrGRPCTooManyOps,
	rpctypes.ErrGRPCDuplicateKey,
	rpctypes.ErrGRPCInvalidSortOption,
	rpctypes.ErrGRPCCompacted,
	rpctypes.ErrGRPCFutureRev,
	rpctypes.ErrGRPCLeaseNotFound,
	rpctypes.ErrGRPCLeaseExist,
	rpctypes.ErrGRPCLeaseTTLTooLarge,
	rpctypes.ErrGRPCRequestTooLarge,
}

// refusals are the errors that etcd gives only before a request changes anything.
// A full database is not among them: a member that finds it full while applying a
// put stores the put all the same.
var refusals = append([]error{
	rpctypes.ErrGRPCRequestTooManyRequests,
	rpctypes.ErrGRPCPermissionDenied,
	rpctypes.ErrGRPCUserEmpty,
	rpctypes.ErrGRPCInvalidAuthToken,
	rpctypes.ErrGRPCAuthOldRevision,
	rpctypes.ErrGRPCNotSupportedForLearner,
}, rejections...)

// Rejected reports whether err is etcd's considered answer to the request, and no sign of trouble.
func Rejected(err error) bool {
	e, isOurs := errors.AsType[*callError](err)
	return isOurs && slices.ContainsFunc(rejections, e.Is)
}

func (e *callError) outcome() history.Outcome {
	tooLargeToSend := e.code == codes.ResourceExhausted && strings.HasPrefix(e.message, "trying to send message larger than max")
	if tooLargeToSend || slices.ContainsFunc(refusals, e.Is) {
		return history.Failed
	}
	return history.Unknown
}

// TimedOut reports whether err ended a wait: by the caller's deadline, by etcd's
// own, or because the caller gave up.
func TimedOut(err error) bool {
	e, isOurs := errors.AsType[*callError](err)
	if !isOurs {
		return errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	}
	return e.code == codes.DeadlineExceeded || e.code == codes.Canceled ||
		e.message == context.DeadlineExceeded.Error() || strings.HasPrefix(e.message, "etcdserver: request timed out")
}

// Unavailable reports whether err shows a member that does not serve, as against
// one that turned a request down.
func Unavailable(err error) bool {
	e, isOurs := errors.AsType[*callError](err)
	return isOurs && (e.code == codes.Unavailable || TimedOut(err))
}

// Denied reports whether err says that the user lacks a permission. It goes by the
// text, since etcd 3.4 and 3.5 deny a hash with no code, and in other words.
func Denied(err error) bool {
	e, isOurs := errors.AsType[*callError](err)
	return isOurs && strings.HasSuffix(e.message, ": permission denied")
}
