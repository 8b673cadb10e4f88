package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/control"
)

// Client gives orders to an agent. Its methods are those of Agent, and are safe for
// concurrent use.
type Client struct{ rpc *rpc.Client }

// NewClient takes the input and output of a process that has ServeFlag.
func NewClient(process io.ReadWriteCloser) *Client { return &Client{rpc.NewClient(process)} }

// ErrGone is in the error of an order that the agent did not answer, and never will.
var ErrGone = errors.New("the node's agent has gone")

func call[Answer, Argument any](ctx context.Context, c *Client, method string, argument Argument) (none Answer, _ error) {
	var answer Answer
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case done := <-c.rpc.Go("Agent."+method, argument, &answer, nil).Done:
		if _, refused := errors.AsType[rpc.ServerError](done.Error); done.Error != nil && !refused {
			return none, fmt.Errorf("%w: %w", ErrGone, done.Error)
		}
		return answer, done.Error
	}
}

// Begin is Agent.Begin.
func (c *Client) Begin(ctx context.Context, plan Plan) error {
	_, err := call[None](ctx, c, "Begin", plan)
	return err
}

// Attached is Agent.Attached.
func (c *Client) Attached(ctx context.Context) error {
	_, err := call[None](ctx, c, "Attached", None(false))
	return err
}

// Added is Agent.Added.
func (c *Client) Added(ctx context.Context, walFsync history.Histogram) (time.Duration, error) {
	return call[time.Duration](ctx, c, "Added", walFsync)
}

// Apply is Agent.Apply.
func (c *Client) Apply(ctx context.Context, rule control.DiskRule, seed uint64) (id int, err error) {
	return call[int](ctx, c, "Apply", Order{rule, seed})
}

// Tally is Agent.Tally.
func (c *Client) Tally(ctx context.Context, id int) (control.DiskTally, error) {
	return call[control.DiskTally](ctx, c, "Tally", id)
}

// Lift is Agent.Lift.
func (c *Client) Lift(ctx context.Context, id int) error {
	_, err := call[None](ctx, c, "Lift", id)
	return err
}

// Close ends the orders.
func (c *Client) Close() error { return c.rpc.Close() }
