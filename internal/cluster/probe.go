package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/etcdbench/etcdbench/history"
)

// Probe asks members about themselves, over connections that the load does not
// use. It is the part of a Cluster that is the same for every kind.
type Probe struct {
	members []Member
	clients map[string]*clientv3.Client
	web     *http.Client
	token   token

	mu sync.Mutex
	// names holds the first member to answer with each ID. A member may get a new ID,
	// and one that runs on another's data answers with that one's.
	names map[uint64]string
	// metricsURLs has the members whose /metrics is not at their endpoint.
	metricsURLs map[string]string
}

// redial is brisk, since a wait to reconnect would count as the member's time to
// recover.
var redial = grpc.ConnectParams{
	Backoff:           backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1.2, MaxDelay: 50 * time.Millisecond},
	MinConnectTimeout: 5 * time.Second,
}

// loginLimit is how long a member gets to check a password.
const loginLimit = 5 * time.Second

// NewProbe returns a probe of the members. With a user it logs in to each, which
// ctx can cut short. Otherwise it connects when it is first used.
func NewProbe(ctx context.Context, members []Member, credentials Credentials, options ...grpc.DialOption) (*Probe, error) {
	p := &Probe{
		members:     slices.Clone(members),
		clients:     map[string]*clientv3.Client{},
		web:         newWebClient(credentials.TLS),
		names:       map[uint64]string{},
		metricsURLs: map[string]string{},
	}
	options = append([]grpc.DialOption{grpc.WithNoProxy(), grpc.WithConnectParams(redial), grpc.WithPerRPCCredentials(&p.token)}, options...)
	for _, m := range members {
		// Only the client's connection is used, for the token that it keeps fresh.
		client, err := clientv3.New(clientv3.Config{
			Endpoints: []string{m.Endpoint}, TLS: credentials.TLS, Username: credentials.User, Password: credentials.Password,
			Context: ctx, DialTimeout: loginLimit, Logger: zap.NewNop(),
			DialOptions: slices.Clip(options),
		})
		if err != nil {
			p.Close()
			return nil, &LoginError{m, err}
		}
		p.clients[m.Name] = client
	}
	return p, nil
}

// LoginError says which member NewProbe could not use.
type LoginError struct {
	Member Member
	Err    error
}

func (e *LoginError) Error() string { return fmt.Sprintf("member %s: %v", e.Member.Name, e.Err) }
func (e *LoginError) Unwrap() error { return e.Err }

// Close drops the connections.
func (p *Probe) Close() {
	for _, client := range p.clients {
		_ = client.Close() // It fails only if it is closed already.
	}
	p.web.CloseIdleConnections()
}

// Members lists the members.
func (p *Probe) Members() []Member {
	return slices.Clone(p.members)
}

// Conn returns the connection to a member, for requests that are no part of the
// history. A request on it fails at once while the member is out of reach.
func (p *Probe) Conn(member string) (*grpc.ClientConn, error) {
	client, ok := p.clients[member]
	if !ok {
		return nil, fmt.Errorf("there is no member %q", member)
	}
	return client.ActiveConnection(), nil
}

func (p *Probe) status(ctx context.Context, member string) (*pb.StatusResponse, error) {
	conn, err := p.Conn(member)
	if err != nil {
		return nil, err
	}
	resp, err := pb.NewMaintenanceClient(conn).Status(ctx, &pb.StatusRequest{})
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if id := resp.GetHeader().GetMemberId(); id != 0 && p.names[id] == "" {
		p.names[id] = member
	}
	return resp, nil
}

// Identity is what a member says that it is.
type Identity struct {
	ID      uint64
	Version string
	Learner bool
	// Quota is in bytes. It is zero before etcd 3.6, and negative if there is none.
	Quota int64
}

// Identify asks a member who it is. Status gives a leader's ID in place of its
// name until that leader has answered either of them.
func (p *Probe) Identify(ctx context.Context, member string) (Identity, error) {
	resp, err := p.status(ctx, member)
	if err != nil {
		return Identity{}, err
	}
	return Identity{ID: resp.GetHeader().GetMemberId(), Version: resp.GetVersion(), Learner: resp.GetIsLearner(), Quota: resp.GetDbSizeQuota()}, nil
}

// Status implements Source.
func (p *Probe) Status(ctx context.Context, member string) (*history.Status, error) {
	ping := p.ping(ctx, member)
	stopPinging := keepPinging(ctx, func(ctx context.Context) time.Duration { return p.ping(ctx, member) })
	status, err := p.StatusWithoutPing(ctx, member)
	meanwhile := stopPinging()
	if err == nil {
		status.Ping, status.PingMeanwhile = ping, meanwhile
	}
	return status, err
}

// StatusWithoutPing takes one round trip less than Status.
func (p *Probe) StatusWithoutPing(ctx context.Context, member string) (*history.Status, error) {
	resp, err := p.status(ctx, member)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	leader := p.names[resp.GetLeader()]
	p.mu.Unlock()
	if leader == "" && resp.GetLeader() != 0 {
		leader = strconv.FormatUint(resp.GetLeader(), 16)
	}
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

// UseMetricsURL has Scrape read a member's page below another URL than its endpoint.
// id is the member's, or zero if that is not known yet.
func (p *Probe) UseMetricsURL(member, url string, id uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.metricsURLs[member] = url
	if id != 0 {
		p.names[id] = member
	}
}

// Scrape reads a member's /metrics page.
func (p *Probe) Scrape(ctx context.Context, member string) (*Page, error) {
	endpoint, err := p.endpoint(member)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	url := p.metricsURLs[member]
	p.mu.Unlock()
	if url == "" {
		return scrape(ctx, p.web, endpoint)
	}
	page, err := scrape(ctx, p.web, url)
	if err == nil && p.isAnother(member, page.ID) {
		return nil, fmt.Errorf("%s served the metrics of another member, %x", url, page.ID)
	}
	return page, err
}

func (p *Probe) endpoint(member string) (string, error) {
	i := slices.IndexFunc(p.members, func(m Member) bool { return m.Name == member })
	if i < 0 {
		return "", fmt.Errorf("there is no member %q", member)
	}
	return p.members[i].Endpoint, nil
}

// isAnother reports whether the member is known to have another ID.
func (p *Probe) isAnother(member string, id uint64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.names[id] != member && slices.Contains(slices.Collect(maps.Values(p.names)), member)
}

// AwaitRead returns once the member has served a linearizable read of the key,
// which shows that it is in touch with a quorum and has caught up.
func (p *Probe) AwaitRead(ctx context.Context, member, key string) error {
	const (
		// A read that was sent during an election may never be answered.
		patience = time.Second
		pause    = 20 * time.Millisecond
	)
	conn, err := p.Conn(member)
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
