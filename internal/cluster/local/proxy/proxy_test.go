package proxy

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// waitLimit ends a wait that would otherwise hang. No test measures against it.
const waitLimit = time.Minute

var (
	server, member = control.Node{Member: "m0", APIServer: true}, control.Node{Member: "m0"}
	inward         = []control.Link{{From: server, To: member}}
	outward        = []control.Link{{From: member, To: server}}
	cut            = control.LinkRule{Cut: true}
)

func listen(t *testing.T) (*net.TCPListener, netip.AddrPort) {
	t.Helper()
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	testutil.Must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	testutil.Must(t, l.SetDeadline(time.Now().Add(waitLimit)))
	return l, netip.MustParseAddrPort(l.Addr().String())
}

// rig is a proxy from an API server to a member that the test plays.
type rig struct {
	*Network
	t      *testing.T
	front  netip.AddrPort
	member *net.TCPListener
}

func newRig(t *testing.T) *rig {
	r := &rig{Network: New(), t: t}
	t.Cleanup(r.Close)
	to := Destination{Member: "m0"}
	r.member, to.Address = listen(t)
	var l *net.TCPListener
	l, r.front = listen(t)
	r.ServeClients(l, "m0", to)
	return r
}

func (r *rig) own(conn *net.TCPConn, err error) *net.TCPConn {
	r.t.Helper()
	testutil.Must(r.t, err)
	r.t.Cleanup(func() { _ = conn.Close() })
	testutil.Must(r.t, conn.SetDeadline(time.Now().Add(waitLimit)))
	return conn
}

func (r *rig) dial() (*net.TCPConn, error) {
	return net.DialTCP("tcp4", nil, net.TCPAddrFromAddrPort(r.front))
}

func (r *rig) connect() (caller, callee *net.TCPConn) {
	return r.own(r.dial()), r.own(r.member.AcceptTCP())
}

func (r *rig) wantRefused() {
	r.t.Helper()
	conn, err := r.dial()
	if !errors.Is(err, syscall.ECONNRESET) {
		wantReset(r.t, r.own(conn, err))
	}
}

func send(t *testing.T, conn net.Conn, text string) {
	t.Helper()
	_, err := io.WriteString(conn, text)
	testutil.Must(t, err)
}

func expect(t *testing.T, conn net.Conn, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); err != nil || string(got) != want {
		t.Fatalf("read %.20q (%v), want %.20q", got, err, want)
	}
}

func wantReset(t *testing.T, conn net.Conn) {
	t.Helper()
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("a read ended with %v, want a reset", err)
	}
}

// wantSilence gives a byte or an end that should not come a moment to do so.
func wantSilence(t *testing.T, conn net.Conn) {
	t.Helper()
	testutil.Must(t, conn.SetReadDeadline(time.Now().Add(30*time.Millisecond)))
	var timeout net.Error
	if n, err := conn.Read(make([]byte, 1)); !errors.As(err, &timeout) || !timeout.Timeout() {
		t.Fatalf("read %d bytes (%v), want silence", n, err)
	}
	testutil.Must(t, conn.SetReadDeadline(time.Now().Add(waitLimit)))
}

func TestCutHoldsOneDirectionUntilTheLastIsLifted(t *testing.T) {
	r := newRig(t)
	caller, callee := r.connect()
	first := r.ApplyLinkRule(inward, cut)
	send(t, caller, "held")
	testutil.Must(t, caller.CloseWrite())
	send(t, callee, "free")
	expect(t, caller, "free")
	testutil.Eventually(t, "the bytes are held", func() bool { return first.Tally().Held == 4 })

	second := r.ApplyLinkRule(inward, cut)
	first.Lift()
	wantSilence(t, callee)
	second.Lift()
	if rest, err := io.ReadAll(callee); err != nil || string(rest) != "held" {
		t.Errorf("after the cut came %q (%v)", rest, err)
	}
	for _, h := range []control.ActiveLinkRule{first, second} {
		if got, want := h.Tally(), (control.LinkTally{Open: 1, Held: 4}); got != want {
			t.Errorf("a cut met %+v, want %+v", got, want)
		}
	}
}

func TestCutHoldsAResetAndNewConnections(t *testing.T) {
	r := newRig(t)
	caller, callee := r.connect()
	h := r.ApplyLinkRule(outward, cut)
	testutil.Must(t, errors.Join(callee.SetLinger(0), callee.Close()))
	wantSilence(t, caller)

	impatient := r.own(r.dial())
	send(t, impatient, "stale")
	testutil.Must(t, impatient.CloseWrite())
	wantReset(t, impatient)
	waiting := r.own(r.dial())
	send(t, waiting, "fresh")
	testutil.Eventually(t, "both dials were held", func() bool { return h.Tally().Stopped == 2 })
	h.Lift()
	wantReset(t, caller)
	expect(t, r.own(r.member.AcceptTCP()), "fresh")
}

func TestResetEndsAndRefusesConnections(t *testing.T) {
	r := newRig(t)
	caller, callee := r.connect()
	send(t, callee, "up")
	expect(t, caller, "up")
	h := r.ApplyLinkRule(inward, control.LinkRule{Cut: true, Reset: true})
	wantReset(t, caller)
	wantReset(t, callee)
	r.wantRefused()
	h.Lift()
	if got := h.Tally().Stopped; got != 2 {
		t.Errorf("%d connections were stopped, want 2", got)
	}
	caller, callee = r.connect()
	send(t, caller, "again")
	expect(t, callee, "again")
}

func TestMemberThatIsDownResets(t *testing.T) {
	r := newRig(t)
	testutil.Must(t, r.member.Close())
	r.wantRefused()

	h := r.ApplyLinkRule(outward, control.LinkRule{Delay: time.Hour})
	caller := r.own(r.dial())
	wantSilence(t, caller)
	h.Lift()
	wantReset(t, caller)
}

func TestDelaysAddUpAndEndWithTheirFault(t *testing.T) {
	const delay = 20 * time.Millisecond
	r := newRig(t)
	caller, callee := r.connect()
	r.ApplyLinkRule(inward, control.LinkRule{Delay: delay})
	h := r.ApplyLinkRule(inward, control.LinkRule{Delay: 2 * delay, Jitter: delay})
	began := time.Now()
	send(t, caller, "late")
	expect(t, callee, "late")
	if took := time.Since(began); took < 2*delay-time.Millisecond {
		t.Errorf("took %v, want %v or more", took, 2*delay)
	}
	testutil.Eventually(t, "the wait is known", func() bool { return h.Tally().Wait > delay })

	for _, how := range []control.LinkRule{{Delay: time.Hour}, {Bandwidth: 1}} {
		h, text := r.ApplyLinkRule(inward, how), string(make([]byte, 1000))
		send(t, caller, text)
		testutil.Eventually(t, "the bytes are held", func() bool { return h.Tally().Held >= 1000 })
		h.Lift()
		expect(t, callee, text)
	}
}

func TestConnectionsShareTheLowestBandwidth(t *testing.T) {
	const size, bandwidth = 50_000, 500_000
	r := newRig(t)
	lowest := r.ApplyLinkRule(inward, control.LinkRule{Bandwidth: bandwidth})
	r.ApplyLinkRule(inward, control.LinkRule{Bandwidth: 100 * bandwidth})
	caller, callee := r.connect()
	otherCaller, otherCallee := r.connect()
	text, began := string(make([]byte, size)), time.Now()
	send(t, caller, text)
	send(t, otherCaller, text)
	expect(t, callee, text)
	expect(t, otherCallee, text)
	if took, least := time.Since(began), 2*size*time.Second/bandwidth; took < least-time.Millisecond {
		t.Errorf("took %v, want %v or more", took, least)
	}
	if traffic := lowest.Tally(); traffic.Throttled == 0 {
		t.Errorf("no byte counts as throttled: %+v", traffic)
	}
}

func TestAmpleBandwidthThrottlesNothing(t *testing.T) {
	r := newRig(t)
	ample := r.ApplyLinkRule(inward, control.LinkRule{Bandwidth: 1e9})
	caller, callee := r.connect()
	send(t, caller, "a few bytes")
	expect(t, callee, "a few bytes")
	if traffic := ample.Tally(); traffic.Throttled != 0 {
		t.Errorf("%+v", traffic)
	}
}

func TestStreamSurvivesFlappingAndCutsAreTight(t *testing.T) {
	r := newRig(t)
	caller, callee := r.connect()
	sent := make([]byte, 8*window)
	_, _ = rand.Read(sent)
	var got []byte
	var ends sync.WaitGroup
	full := r.ApplyLinkRule(inward, cut)
	ends.Go(func() {
		_, _ = caller.Write(sent)
		_ = caller.CloseWrite()
	})
	testutil.Eventually(t, "the window is full", func() bool { return full.Tally().Held >= window })
	wantSilence(t, callee)
	if held := full.Tally().Held; held > window+readSize {
		t.Errorf("%d bytes are held", held)
	}
	full.Lift()

	done := make(chan struct{})
	ends.Go(func() {
		got, _ = io.ReadAll(callee)
		close(done)
	})
	rules := []control.LinkRule{cut, {Delay: time.Millisecond, Jitter: time.Millisecond}, {Bandwidth: 1e8}, {}}
	for i, over := 0, false; !over; i++ {
		how := rules[i%len(rules)]
		h := r.ApplyLinkRule(inward, how)
		select {
		case <-done:
			over = true
		case <-time.After(time.Millisecond):
		}
		if h.Lift(); how.Cut && h.Tally().Crossed > 0 {
			t.Errorf("a cut met %+v", h.Tally())
		}
	}
	if ends.Wait(); !bytes.Equal(got, sent) {
		t.Errorf("%d bytes came of %d, or not the same", len(got), len(sent))
	}
}

func TestEachRequestGoesToItsOwnPeerAndToNoStranger(t *testing.T) {
	for scheme, start := range map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer} {
		n, peers := New(), map[string]Destination{}
		t.Cleanup(n.Close)
		servers := map[string]*httptest.Server{}
		for _, name := range []string{"m1", "m2", "stranger"} {
			s := start(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, name) }))
			t.Cleanup(s.Close)
			servers[name] = s
			if address := s.Listener.Addr().String(); name != "stranger" {
				peers[address] = Destination{name, netip.MustParseAddrPort(address)}
			}
		}
		l, address := listen(t)
		n.ServePeers(l, "m0", peers)
		client := servers["m1"].Client()
		client.Transport.(*http.Transport).Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: address.String()})
		get := func(name string) string {
			response, err := client.Get(servers[name].URL)
			if err != nil {
				return ""
			}
			defer func() { _ = response.Body.Close() }()
			body, _ := io.ReadAll(response.Body)
			return string(body)
		}
		if got := get("m1") + get("m2") + get("m1") + get("stranger"); got != "m1m2m1" {
			t.Errorf("%s: the answers were %q", scheme, got)
		}
		n.ApplyLinkRule([]control.Link{{From: control.Node{Member: "m2"}, To: member}}, control.LinkRule{Cut: true, Reset: true})
		if got := get("m2") + get("m1"); got != "m1" {
			t.Errorf("%s: with m2 cut off the answers were %q", scheme, got)
		}
	}
}
