package plan

import "context"

// A Store keeps objects as an API server does. It records every request, gives
// every value a unique stamp, and tries again after a conflict, but after an
// error only as its etcd client does.
type Store interface {
	Get(ctx context.Context, o *Object) error
	// Create does nothing to an object that exists.
	Create(ctx context.Context, o *Object, size int) error
	// Update creates an object that is missing, unless it was deleted on purpose.
	Update(ctx context.Context, o *Object, size int) error
	// Patch is an update of part of an object, by a caller that has no revision.
	Patch(ctx context.Context, o *Object, size int, edit Edit) error
	// Terminate marks a pod for deletion, and delete removes an object at once.
	Terminate(ctx context.Context, o *Object, size int) error
	Delete(ctx context.Context, o *Object) error
	// List reads every object of the resource, limit at a time or, with zero, at once.
	List(ctx context.Context, limit int64) error

	// Claim writes an object in the name of a holder, if it is unchanged since the
	// caller saw it, and reports whether it was. holder reads who has it.
	Claim(ctx context.Context, o *Object, size int, h Holder) (bool, error)
	Holder(ctx context.Context, o *Object) (Holder, error)

	// Changes counts the times that it is known to have changed an object.
	Changes() int64
	// Etcd gives its connection to etcd, or nil if it goes through a real API server.
	Etcd() *EtcdConn
}

// A Holder is the one part of a value that a pattern can read back.
type Holder byte

// Nobody holds a value that was not claimed.
const Nobody Holder = 0

// Edit is a change to part of an object, which names no resourceVersion.
type Edit int

// The edits. All but Bump, which counts an event up, are a pod's.
const (
	Bind Edit = iota + 1
	Starting
	Running
	Stopped
	Bump
)

// Create is the operation of that name.
func Create(ctx context.Context, s Store, op Operation) error {
	return s.Create(ctx, op.Object, op.Size)
}

// Update is the operation of that name.
func Update(ctx context.Context, s Store, op Operation) error {
	return s.Update(ctx, op.Object, op.Size)
}

// GetAndUpdate reads an object, and writes it back.
func GetAndUpdate(ctx context.Context, s Store, op Operation) error {
	if err := s.Get(ctx, op.Object); err != nil {
		return err
	}
	return s.Update(ctx, op.Object, op.Size)
}

// Delete deletes an object.
func Delete(ctx context.Context, s Store, op Operation) error {
	return s.Delete(ctx, op.Object)
}
