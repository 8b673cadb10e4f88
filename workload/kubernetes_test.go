package workload

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/internal/testutil"
)

func wholeCluster(change func(*kubernetesSettings)) Spec {
	settings := defaultsOf[*kubernetesSettings](kubernetesType)
	change(settings)
	return Spec{Type: "kubernetes", Name: "k", Settings: settings}
}

func TestWholeClusterAddsUpItsParts(t *testing.T) {
	spec := wholeCluster(func(s *kubernetesSettings) { s.Nodes, s.Pods, s.Churn = 500, 5000, steady(10) })
	w := spec.Describe(time.Minute)
	if w.Nodes != 500 || w.Heartbeat != "node-renew" || w.Locks != 2 || w.Rate != 50+80+70 || *w.Growth != 70*620.0/(50*466+10*17396+70*620) {
		t.Errorf("described as %+v with a growth of %v", w, *w.Growth)
	}
	population, _ := planOf(spec.Settings, 1, 0)
	if want := 500 + 5000 + 2; len(population) != want {
		t.Errorf("%d objects at the start, want %d", len(population), want)
	}
	if v := spec.Volume(time.Minute, 0); v.Writes != 5502+60*200 {
		t.Errorf("plans %v writes", v.Writes)
	}
}

func TestWholeClusterIsSharedBetweenTwoEtcds(t *testing.T) {
	spec := wholeCluster(func(*kubernetesSettings) {})
	main, onMain := spec.Share(false)
	ofEvents, onEvents := spec.Share(true)
	if !onMain || !onEvents || main.OnEvents() || !ofEvents.OnEvents() || len(main.parts())+1 != len(spec.parts()) {
		t.Errorf("the main cluster gets %d parts and that of events %d, of %d", len(main.parts()), len(ofEvents.parts()), len(spec.parts()))
	}
	if _, has := wholeCluster(func(s *kubernetesSettings) { s.Churn = Pace{} }).Share(true); has {
		t.Error("a cluster without churn has a share of events")
	}
}

func TestWholeClusterSendsBackgroundTraffic(t *testing.T) {
	l, rec := connect(t, Config{Workloads: []Spec{wholeCluster(func(s *kubernetesSettings) { s.Nodes, s.Pods = 3, 50 })}})
	watched := map[string]bool{}
	for _, call := range recorded[*history.WatchCall](rec) {
		if call.Create != nil && call.Create.PrevKV {
			watched[call.Create.Key] = true
		}
	}
	if len(watched) != 55 {
		t.Errorf("%d resources are cached, want 55", len(watched))
	}

	before := len(recorded[*history.Call](rec))
	for _, c := range l.tasksOf(0) {
		if c.first >= c.interval {
			t.Errorf("a task of every %v first comes after %v", c.interval, c.first)
		}
		c.do(t.Context())
	}
	sent := map[string]int{}
	for _, call := range recorded[*history.Call](rec)[before:] {
		switch r := call.Request.Range; {
		case r != nil && r.CountOnly:
			sent["count "+r.Key]++
		case r != nil && r.End != "":
			sent["list"]++
		default:
			sent[shapeOf(call.Request)]++
		}
	}
	want := map[string]int{"count /registry/events/": 2, "list": 55 + 1, "get": 55 + 3, "create": 2, "grant 15": 1}
	if !maps.Equal(sent, want) {
		t.Errorf("one round of tasks sent %v, want %v", sent, want)
	}
}

func TestEncryptedValuesGrowAsKubernetesMakesThem(t *testing.T) {
	for provider, want := range map[string]int{"aescbc": 1047, "aesgcm": 1051, "secretbox": 1066, "kms": 1154} {
		v := newValues(1000, provider)
		value := v.encode(nil, reports, 1000, 3)
		if len(value) != want || !bytes.HasPrefix(value, []byte("k8s:enc:"+provider+":")) || v.holderOf(reports, value) != 3 {
			t.Errorf("%s gives %d bytes that start %q, want %d", provider, len(value), value[:30], want)
		}
	}
}

func TestBrokenWatchListsAgainOnlyIfAsked(t *testing.T) {
	for relist, want := range map[bool]int{false: 1, true: 2} {
		l, rec := connect(t, Config{Workloads: allFour()[:1], Relist: relist})
		(*l.watchers[0].stream.Load()).Close(0)
		testutil.Must(t, l.awaitWatchers(t.Context(), write(t, l, &object{name: "ns/pod"})))
		lists := slices.DeleteFunc(recorded[*history.Call](rec), func(c *history.Call) bool {
			return c.Request.Range == nil || c.Request.Range.Limit != listLimit
		})
		if len(lists) != want {
			t.Errorf("with relist %v there were %d lists, want %d", relist, len(lists), want)
		}
	}
}

func TestWhatTheAPICannotDoIsRefused(t *testing.T) {
	storm := func(change func(*eventStormSettings)) Settings {
		settings := defaultsOf[*eventStormSettings](eventStormType)
		change(settings)
		return settings
	}
	for want, spec := range map[string]Spec{
		"namespace":    {Name: "My_Storm", Settings: storm(func(*eventStormSettings) {})},
		"is taken":     {Name: "kube-system", Settings: storm(func(*eventStormSettings) {})},
		"1MiB":         {Name: "w", Settings: &contentionSettings{Keys: 1, Writers: 2, Rate: steady(1), Size: 2 << 20}},
		"1000 events":  {Name: "w", Settings: storm(func(s *eventStormSettings) { s.LeaseObjects = 1 })},
		"5% of ttl":    {Name: "w", Settings: storm(func(s *eventStormSettings) { s.LeaseReuse = 10 * time.Minute })},
		"256KiB":       wholeCluster(func(s *kubernetesSettings) { s.PodSize = 1 << 20 }),
		"preloaded or": {Name: "w", Settings: &listStormSettings{Resource: "pods", Rate: steady(1), Size: 64, Preloaded: "/registry/"}},
	} {
		var problems []string
		report := func(_, problem string) { problems = append(problems, problem) }
		if spec.Validate(time.Minute, report); problems != nil {
			t.Errorf("straight to etcd: %q", problems)
		}
		spec.Via = history.ViaAPI
		if spec.Validate(time.Minute, report); len(problems) != 1 || !strings.Contains(problems[0], want) {
			t.Errorf("got %q, want one problem with %q", problems, want)
		}
	}
}
