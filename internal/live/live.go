// Package live serves the figures of the runs under way to Prometheus.
package live

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/etcdbench/etcdbench/history"
	"github.com/etcdbench/etcdbench/results"
)

// Server counts the records that it is shown, and serves the sums at /metrics.
type Server struct {
	web      http.Server
	serving  sync.WaitGroup
	address  net.Addr
	scenario atomic.Pointer[string]

	operations      *prometheus.CounterVec
	latency         *prometheus.HistogramVec
	faults, dbSizes *prometheus.GaugeVec

	probes       *prometheus.CounterVec
	probeLatency *prometheus.HistogramVec
	ready        *prometheus.GaugeVec
}

// Listen starts to serve at a host and port.
func Listen(address string) (*Server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, err
	}
	registry := prometheus.NewRegistry()
	with := promauto.With(registry)
	buckets := prometheus.ExponentialBuckets(0.0005, 2, 18)
	s := &Server{
		address: listener.Addr(),
		operations: with.NewCounterVec(prometheus.CounterOpts{
			Name: "etcdbench_operations_total", Help: "Operations that have ended. Every ending but completed is an error.",
		}, []string{"scenario", "workload", "ending"}),
		latency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "etcdbench_latency_seconds", Help: "From when an operation was due until it ended, as in the metric latency.",
			Buckets: buckets,
		}, []string{"scenario", "workload"}),
		faults: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "etcdbench_fault_active", Help: "1 while a round of the fault is under way.",
		}, []string{"scenario", "fault"}),
		dbSizes: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "etcdbench_db_size_bytes", Help: "The size of a member's database file.",
		}, []string{"scenario", "member"}),
		probes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "etcdbench_api_probes_total", Help: "Probes through real API servers that have ended. Every ending but completed is an error.",
		}, []string{"scenario", "ending"}),
		probeLatency: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "etcdbench_api_probe_latency_seconds", Help: "From when a probe was due until it ended.", Buckets: buckets,
		}, []string{"scenario"}),
		ready: with.NewGaugeVec(prometheus.GaugeOpts{
			Name: "etcdbench_api_ready", Help: "1 if a real API server's /readyz last said ok.",
		}, []string{"scenario", "server"}),
	}
	s.Begin("")
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	s.web = http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	s.serving.Go(func() { _ = s.web.Serve(listener) }) // It ends with Close.
	return s, nil
}

// URL is where it serves.
func (s *Server) URL() string { return "http://" + s.address.String() + "/metrics" }

// Begin precedes each run. Counters go on from earlier runs of the scenario.
func (s *Server) Begin(scenario string) {
	s.scenario.Store(&scenario)
	s.faults.Reset()
	s.dbSizes.Reset()
	s.ready.Reset()
}

var oneIf = map[bool]float64{true: 1}

// Observe is safe for concurrent use, and keeps no record.
func (s *Server) Observe(record history.Record) {
	scenario := *s.scenario.Load()
	switch r := record.(type) {
	case *history.Operation:
		s.operations.WithLabelValues(scenario, r.Workload, string(r.Ending)).Inc()
		if results.CountsInLatency(r) {
			s.latency.WithLabelValues(scenario, r.Workload).Observe((r.Time - r.Due).Seconds())
		}
	case *history.Probe:
		s.probes.WithLabelValues(scenario, string(r.Ending)).Inc()
		if results.CountsInLatency(&r.Operation) {
			s.probeLatency.WithLabelValues(scenario).Observe((r.Time - r.Due).Seconds())
		}
	case *history.Readiness:
		s.ready.WithLabelValues(scenario, r.Server).Set(oneIf[r.Ready])
	case *history.Fault:
		active := r.Stage != history.FaultEnded && r.Stage != history.FaultFailed
		s.faults.WithLabelValues(scenario, r.Name).Set(oneIf[active])
	case *history.Sample:
		if r.Status != nil {
			s.dbSizes.WithLabelValues(scenario, r.Member).Set(float64(r.Status.DBSize))
		}
	}
}

// Close ends the serving.
func (s *Server) Close() {
	_ = s.web.Close() // There is nothing to flush.
	s.serving.Wait()
}
