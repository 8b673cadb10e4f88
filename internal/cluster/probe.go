package cluster

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/etcdbench/etcdbench/history"
)

// Probe asks members about themselves, over connections that the load does not
// use. It is the part of a Cluster that is the same for every kind.
type Probe struct {
	members []Member
	conns   map[string]*grpc.ClientConn
	web     *http.Client

	mu sync.Mutex
	// names is filled by Identify.
	names map[uint64]string
}

// redial is brisk, since a wait to reconnect would count as the member's time to
// recover.
var redial = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.2, MaxDelay: 50 * time.Millisecond},
	MinConnectTimeout: 5 * time.Second,
}

// NewProbe returns a probe of the members. It connects when it is first used.
func NewProbe(members []Member) (*Probe, error) {
	p := &Probe{
		members: slices.Clone(members),
		conns:   map[string]*grpc.ClientConn{},
		// Compressing the page would cost the member more than sending it.
		web:   &http.Client{Transport: &http.Transport{DisableCompression: true}},
		names: map[uint64]string{},
	}
	for _, m := range members {
		conn, err := dial(m.Endpoint)
		if err != nil {
			p.Close()
			return nil, fmt.Errorf("member %s: %w", m.Name, err)
		}
		p.conns[m.Name] = conn
	}
	return p, nil
}

func dial(endpoint string) (*grpc.ClientConn, error) {
	u, err := url.Parse(endpoint)
	if err != nil {
		return nil, err
	}
	return grpc.NewClient("passthrough:///"+u.Host, grpc.WithNoProxy(), grpc.WithConnectParams(redial),
		grpc.WithTransportCredentials(insecure.NewCredentials()))
}

// Close drops the connections.
func (p *Probe) Close() {
	for _, conn := range p.conns {
		_ = conn.Close() // It fails only if it is closed already.
	}
	p.web.CloseIdleConnections()
}

// Members lists the members.
func (p *Probe) Members() []Member {
	return slices.Clone(p.members)
}

func (p *Probe) conn(member string) (*grpc.ClientConn, error) {
	conn, ok := p.conns[member]
	if !ok {
		return nil, fmt.Errorf("there is no member %q", member)
	}
	return conn, nil
}

func (p *Probe) status(ctx context.Context, member string) (*pb.StatusResponse, error) {
	conn, err := p.conn(member)
	if err != nil {
		return nil, err
	}
	return pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
}

// Identity is what a member says that it is.
type Identity struct {
	ID      uint64
	Version string
	Learner bool
}

// Identify asks a member who it is. Status can name a leader only once that
// leader has been identified.
func (p *Probe) Identify(ctx context.Context, member string) (Identity, error) {
	resp, err := p.status(ctx, member)
	if err != nil {
		return Identity{}, err
	}
	id := resp.GetHeader().GetMemberId()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.names[id] = member
	return Identity{ID: id, Version: resp.GetVersion(), Learner: resp.GetIsLearner()}, nil
}

// Status implements Source.
func (p *Probe) Status(ctx context.Context, member string) (*history.Status, error) {
	resp, err := p.status(ctx, member)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	leader := p.names[resp.GetLeader()]
	p.mu.Unlock()
	return &history.Status{
		Leader:    leader,
		Term:      resp.GetRaftTerm(),
		Revision:  resp.GetHeader().GetRevision(),
		Committed: resp.GetRaftIndex(),
		Applied:   resp.GetRaftAppliedIndex(),
		DBSize:    resp.GetDbSize(),
		DBInUse:   resp.GetDbSizeInUse(),
		Alarms:    alarms(resp.GetErrors()),
	}, nil
}

// alarms finds the alarms among a status's errors. These are free text, such as
// "memberID:1 alarm:NOSPACE", whose spacing differs between versions.
func alarms(errs []string) []string {
	var names []string
	for _, text := range errs {
		_, rest, _ := strings.Cut(text, "alarm:")
		if words := strings.Fields(rest); len(words) > 0 {
			names = append(names, words[0])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Metrics implements Source.
func (p *Probe) Metrics(ctx context.Context, member string) (*history.Metrics, error) {
	i := slices.IndexFunc(p.members, func(m Member) bool { return m.Name == member })
	if i < 0 {
		return nil, fmt.Errorf("there is no member %q", member)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.members[i].Endpoint+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	resp, err := p.web.Do(req)
	if err != nil {
		return nil, err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", req.URL, resp.Status)
	}
	return parseMetrics(resp.Body)
}

// AwaitRead returns once the member has served a linearizable read of the key,
// which shows that it is in touch with a quorum and has caught up.
func (p *Probe) AwaitRead(ctx context.Context, member, key string) error {
	const (
		// A read that was sent during an election may never be answered.
		patience = time.Second
		pause    = 20 * time.Millisecond
	)
	conn, err := p.conn(member)
	if err != nil {
		return err
	}
	last := errors.New("no answer")
	for limit := patience; ; {
		attempt, cancel := context.WithTimeout(ctx, limit)
		_, err := pb.NewKVClient(conn).Range(attempt, &pb.RangeRequest{Key: []byte(key), CountOnly: true})
		timedOut := attempt.Err() != nil
		cancel()
		switch {
		case err == nil:
			return nil
		case timedOut:
			limit += patience // The member may just be slow.
		default:
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w (%w)", context.Cause(ctx), last)
		case <-time.After(pause):
		}
	}
}
