package local

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	pb "go.etcd.io/etcd/api/v3/etcdserverpb"

	"github.com/etcdbench/etcdbench/faults"
	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/cluster/local/supervisor"
	"github.com/etcdbench/etcdbench/internal/cluster/tuning"
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/scenarios"
)

// If Go ever stops proxying this host, members will not find each other.
func TestGoProxiesTheHostOfPeers(t *testing.T) {
	const proxyURL = "http://127.0.0.1:1"
	if os.Getenv("HTTPS_PROXY") != proxyURL {
		// Go reads the variables once in a process.
		cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		cmd.Env = []string{"HTTP_PROXY=" + proxyURL, "HTTPS_PROXY=" + proxyURL}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, output)
		}
		return
	}
	for url, want := range map[string]bool{"http://" + proxiedHost: true, "https://" + proxiedHost: true, "http://localhost": false} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+":2380/raft", nil)
		testutil.Must(t, err)
		if through, err := http.ProxyFromEnvironment(request); err != nil || (through != nil) != want {
			t.Errorf("%s goes through %v (%v)", url, through, err)
		}
	}
}

func TestOnlyNeededProxiesStart(t *testing.T) {
	for _, test := range []struct {
		needs          control.Capabilities
		allEndpoints   bool
		peers, clients int
	}{
		{control.CanKill, true, 0, 0},
		{control.CanCutPeerLinks, true, 2, 0},
		{control.CanCutClientLinks, false, 0, 2},
		{control.CanCutPeerLinks | control.CanCutClientLinks, true, 2, 4},
	} {
		c := &Cluster{members: []*member{{Unit: &supervisor.Unit{Name: "m0"}}, {Unit: &supervisor.Unit{Name: "m1"}}}}
		testutil.Must(t, c.network.start(c.members, test.needs, test.allEndpoints))
		n := &c.network
		if len(n.advertised) != test.peers || len(c.members[0].Env) != test.peers || len(n.routes) != test.clients || len(n.ports) != 2*test.peers+test.clients {
			t.Errorf("%+v started %+v", test, n)
		}
		for apiServer, proxies := range map[bool]int{false: test.peers, true: test.clients} {
			link := control.Link{From: control.Node{Member: "m0", APIServer: apiServer}, To: control.Node{Member: "m1"}}
			if _, err := c.ApplyLinkRule([]control.Link{link}, control.LinkRule{Cut: true}); (err == nil) != (proxies > 0) {
				t.Errorf("%+v: cutting %v gave %v", test, link, err)
			}
		}
		n.release()
	}
}

func TestNoByteCrossesAPartition(t *testing.T) {
	for _, members := range []int{3, 5} {
		for _, secure := range []bool{false, true} {
			t.Run(fmt.Sprint(members, " members, TLS ", secure), func(t *testing.T) { testPartition(t, "", members, secure) })
		}
	}
}

func TestNoByteCrossesAPartitionOfStockBinaries(t *testing.T) {
	binaries := testutil.StockEtcds(t)
	for _, binary := range binaries {
		for _, secure := range []bool{false, true} {
			t.Run(fmt.Sprint(filepath.Base(binary), ", TLS ", secure), func(t *testing.T) { testPartition(t, binary, 3, secure) })
		}
	}
}

// testPartition cuts the leader off in a minority, for so many writes that it then
// needs a snapshot. The witness is etcd's own count of the bytes from each peer.
func testPartition(t *testing.T, binary string, members int, secure bool) {
	cfg, rec := configure(t, members)
	spec := faults.Spec{Type: "partition", Member: inject.Selector{"leader", "follower"}[:members/2]}
	cfg.Binary, cfg.Settings.TLS, cfg.Faults = binary, secure, []faults.Spec{spec}
	if binary == "" {
		cfg.Settings.Flags = []scenarios.Flag{{Name: "snapshot-count", Value: "5"}, {Name: "snapshot-catchup-entries", Value: "5"}}
	}
	c := start(t, cfg)

	ctx, heal := context.WithCancel(limited(t))
	defer heal()
	healed := make(chan error, 1)
	go func() {
		plan := faults.Plan{Env: faults.Env{Duration: time.Hour, Members: cfg.Settings.MemberNames()}, Start: rec.Now()}
		healed <- faults.Run(ctx, c, cfg.Faults, plan, rec)
	}()
	var cut history.Fault
	testutil.Eventually(t, "the partition is confirmed", func() (ok bool) {
		cut, ok = rec.reached("partition", history.FaultConfirmed)
		return ok
	})
	if minority := members / 2; len(cut.Cuts) != 2*minority*(members-minority) {
		t.Fatalf("the cuts are %v", cut.Cuts)
	}
	// By then each member has long read what was in its buffers.
	testutil.Eventually(t, "each side has noticed", func() bool {
		return !slices.ContainsFunc(c.members, func(m *member) bool {
			status, err := c.Status(limited(t), m.Name)
			return err != nil || slices.Contains(cut.Members, status.Leader) || (status.Leader == "") != slices.Contains(cut.Members, m.Name)
		})
	})
	before := peerBytes(t, c)
	leader := awaitLeader(t, c)
	conn, err := c.probe.Conn(leader)
	testutil.Must(t, err)
	for range 20 {
		testutil.Eventually(t, "a put succeeds", func() bool {
			_, err := pb.NewKVClient(conn).Put(limited(t), &pb.PutRequest{Key: []byte("key"), Value: make([]byte, 1000)})
			return err == nil
		})
	}
	during := peerBytes(t, c)
	for _, link := range cut.Cuts {
		if during[link] != before[link] {
			t.Errorf("%v bytes crossed %v", during[link]-before[link], link)
		}
	}
	if maps.Equal(before, during) {
		t.Error("the counters did not see the majority's writes")
	}

	heal()
	testutil.Must(t, <-healed)
	if failed, is := rec.reached("partition", history.FaultFailed); is {
		t.Error(failed.Detail)
	}
	testutil.Must(t, c.AwaitHealthy(limited(t)))
	after := peerBytes(t, c)
	if !slices.ContainsFunc(cut.Cuts, func(link history.Link) bool { return after[link] > during[link] }) {
		t.Error("the counters did not see the healing")
	}
	if log, err := os.ReadFile(filepath.Join(cfg.LogDir, cut.Members[0]+".log")); binary == "" && !strings.Contains(string(log), "receiving database snapshot") {
		t.Errorf("%s caught up without a snapshot (%v)", cut.Members[0], err)
	}
}

func getMetrics(t *testing.T, endpoint string, config *tls.Config) (*http.Response, error) {
	request, err := http.NewRequestWithContext(limited(t), http.MethodGet, endpoint+"/metrics", nil)
	testutil.Must(t, err)
	return (&http.Transport{TLSClientConfig: config, DisableKeepAlives: true}).RoundTrip(request)
}

func peerBytes(t *testing.T, c *Cluster) map[history.Link]float64 {
	t.Helper()
	names := map[string]string{}
	for _, m := range c.described.Members {
		names[strconv.FormatUint(m.ID, 16)] = m.Name
	}
	received := map[history.Link]float64{}
	for _, m := range c.Members() {
		response, err := getMetrics(t, m.Endpoint, c.Terms().TLS)
		testutil.Must(t, err)
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err := parser.TextToMetricFamilies(response.Body)
		testutil.Must(t, errors.Join(err, response.Body.Close()))
		for _, metric := range families["etcd_network_peer_received_bytes_total"].GetMetric() {
			// The heartbeats of a stream itself are counted under no peer.
			if from, known := names[metric.GetLabel()[0].GetValue()]; known {
				received[history.Link{From: from, To: m.Name}] = metric.GetCounter().GetValue()
			}
		}
	}
	return received
}

func TestTLSIsMutualAndLeavesNoKey(t *testing.T) {
	cfg, _ := configure(t, 1)
	cfg.Settings.TLS = true
	c := start(t, cfg)
	_, err := c.Metrics(limited(t), "m0")
	testutil.Must(t, err)

	at, anonymous := c.urls(c.members[0]), &tls.Config{RootCAs: c.Terms().TLS.RootCAs}
	for _, endpoint := range []string{at.client, at.peer} {
		for config, admitted := range map[*tls.Config]bool{c.Terms().TLS: true, anonymous: false} {
			response, err := getMetrics(t, endpoint, config)
			if (err == nil) != admitted {
				t.Errorf("%s with %d certificates: %v", endpoint, len(config.Certificates), err)
			}
			if err == nil {
				testutil.Must(t, response.Body.Close())
			}
		}
	}

	key, _ := tuning.LookUp(c.tls.Flags("m0"), "key-file")
	testutil.Must(t, c.Stop())
	if content, _ := os.ReadFile(key); strings.Contains(string(content), "PRIVATE KEY") {
		t.Errorf("%s is left", key)
	}
	wantEmpty(t, cfg.DataDirs[0])
	testutil.Must(t, filepath.WalkDir(cfg.LogDir, func(path string, _ fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), "PRIVATE KEY") {
			t.Errorf("%s holds a key", path)
		}
		return err
	}))
}
