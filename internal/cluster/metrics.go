package cluster

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"slices"
	"strconv"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/etcdbench/etcdbench/history"
)

// The families that a run reads. They have these names from etcd 3.4 to 3.7, but
// for defragmenting, which early releases lack.
const (
	processStart     = "process_start_time_seconds"
	processCPU       = "process_cpu_seconds_total"
	processResident  = "process_resident_memory_bytes"
	proposalsPending = "etcd_server_proposals_pending"
	leasesExpired    = "etcd_debugging_server_lease_expired_total"
	compactions      = "etcd_debugging_mvcc_db_compaction_total_duration_milliseconds"
	snapshots        = "etcd_debugging_snap_save_total_duration_seconds"
	walFsync         = "etcd_disk_wal_fsync_duration_seconds"
	backendCommit    = "etcd_disk_backend_commit_duration_seconds"
	peerRTT          = "etcd_network_peer_round_trip_time_seconds"
	serverVersion    = "etcd_server_version"
	quotaBytes       = "etcd_server_quota_backend_bytes"
	dbSize           = "etcd_mvcc_db_total_size_in_bytes"
	dbInUse          = "etcd_mvcc_db_total_size_in_use_in_bytes"
	keysTotal        = "etcd_debugging_mvcc_keys_total"
	slowWatchers     = "etcd_debugging_mvcc_slow_watcher_total"
	hasLeader        = "etcd_server_has_leader"
	leaderChanges    = "etcd_server_leader_changes_seen_total"
	lateHeartbeats   = "etcd_server_heartbeat_send_failures_total"
	leasesGranted    = "etcd_debugging_lease_granted_total"
	snapshotsSent    = "etcd_network_snapshot_send_success"
	defragmenting    = "etcd_disk_defrag_inflight"
	defragDuration   = "etcd_disk_backend_defrag_duration_seconds"
	compactionPause  = "etcd_debugging_mvcc_db_compaction_pause_duration_milliseconds"
	serverID         = "etcd_server_id"
)

var families = []string{
	processStart, processCPU, processResident, proposalsPending, leasesExpired,
	compactions, snapshots, walFsync, backendCommit, peerRTT, serverVersion, quotaBytes, dbSize,
	dbInUse, keysTotal, slowWatchers, hasLeader, leaderChanges, lateHeartbeats, leasesGranted,
	snapshotsSent, defragmenting, defragDuration, compactionPause, serverID,
}

// Page is what a run takes from a /metrics page. Beside the metrics, it has what
// a member that denies its Status may still tell. Each is zero if it is missing.
type Page struct {
	Metrics *history.Metrics
	Version string
	ID      uint64
	// Quota is negative if there is none.
	Quota, DBSize int64
}

// parseMetrics reads a /metrics page in the text format.
func parseMetrics(page io.Reader) (*Page, error) {
	// Parsing all of a page takes milliseconds, which the load would feel.
	var kept bytes.Buffer
	lines := bufio.NewScanner(page)
	for lines.Scan() {
		name := bytes.TrimPrefix(lines.Bytes(), []byte("# TYPE "))
		if slices.ContainsFunc(families, func(family string) bool { return bytes.HasPrefix(name, []byte(family)) }) {
			kept.Write(lines.Bytes())
			kept.WriteByte('\n')
		}
	}
	if err := lines.Err(); err != nil {
		return nil, fmt.Errorf("reading /metrics: %w", err)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	found, err := parser.TextToMetricFamilies(&kept)
	if err != nil {
		return nil, fmt.Errorf("reading /metrics: %w", err)
	}
	if len(found) == 0 {
		return nil, errors.New("/metrics has none of etcd's metrics")
	}
	metrics := &history.Metrics{
		ProcessStart:      value(found[processStart]),
		CPUSeconds:        value(found[processCPU]),
		Resident:          value(found[processResident]),
		ProposalsPending:  value(found[proposalsPending]),
		LeasesExpired:     value(found[leasesExpired]),
		Compactions:       observations(found[compactions]),
		Snapshots:         observations(found[snapshots]),
		WALFsync:          histogram(found[walFsync]),
		BackendCommit:     histogram(found[backendCommit]),
		PeerRTT:           histogram(found[peerRTT]),
		Peers:             peerTrips(found[peerRTT]),
		Keys:              value(found[keysTotal]),
		SlowWatchers:      value(found[slowWatchers]),
		HasLeader:         value(found[hasLeader]),
		Defragmenting:     value(found[defragmenting]),
		DBSize:            value(found[dbSize]),
		DBInUse:           value(found[dbInUse]),
		LeasesGranted:     value(found[leasesGranted]),
		SnapshotsSent:     value(found[snapshotsSent]),
		LeaderChanges:     value(found[leaderChanges]),
		LateHeartbeats:    value(found[lateHeartbeats]),
		DefragSeconds:     total(histogram(found[defragDuration])),
		CompactionSeconds: total(inSeconds(histogram(found[compactions]))),
		CompactionPause:   inSeconds(histogram(found[compactionPause])),
	}
	if metrics.SnapshotsSent == nil && metrics.HasLeader != nil {
		// etcd lists this counter only once it has sent one.
		metrics.SnapshotsSent = new(0.0)
	}
	id, _ := strconv.ParseUint(label(found[serverID], "server_id"), 16, 64) // Zero stands for none.
	return &Page{
		Metrics: metrics, ID: id, Version: label(found[serverVersion], "server_version"),
		Quota: whole(found[quotaBytes]), DBSize: whole(found[dbSize]),
	}, nil
}

func label(family *dto.MetricFamily, name string) string {
	for _, series := range family.GetMetric() {
		for _, pair := range series.GetLabel() {
			if pair.GetName() == name {
				return pair.GetValue()
			}
		}
	}
	return ""
}

func whole(family *dto.MetricFamily) int64 {
	if v := value(family); v != nil && math.Abs(*v) < math.MaxInt64 {
		return int64(*v)
	}
	return 0
}

// value adds up the series of a counter or gauge.
func value(family *dto.MetricFamily) *float64 {
	var sum float64
	for _, series := range family.GetMetric() {
		sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + series.GetUntyped().GetValue()
	}
	if family == nil || !finite(sum) {
		return nil
	}
	return &sum
}

// observations counts the events that etcd reports only by timing them.
func observations(family *dto.MetricFamily) *float64 {
	h := histogram(family)
	if h == nil {
		return nil
	}
	return new(float64(h.Count))
}

// histogram adds up the series of a histogram, which all have the same bounds.
func histogram(family *dto.MetricFamily) *history.Histogram {
	if family.GetType() != dto.MetricType_HISTOGRAM {
		return nil
	}
	var sum history.Histogram
	counts := map[float64]uint64{}
	for _, series := range family.GetMetric() {
		h := series.GetHistogram()
		// The parser puts each count in one of two fields, by how it is written.
		sum.Count += h.GetSampleCount() + uint64(h.GetSampleCountFloat())
		sum.Sum += h.GetSampleSum()
		for _, bucket := range h.GetBucket() {
			if bound := bucket.GetUpperBound(); finite(bound) {
				counts[bound] += bucket.GetCumulativeCount() + uint64(bucket.GetCumulativeCountFloat())
			}
		}
	}
	if !finite(sum.Sum) {
		return nil
	}
	sum.Bounds = slices.Sorted(maps.Keys(counts))
	for _, bound := range sum.Bounds {
		sum.Counts = append(sum.Counts, counts[bound])
	}
	return &sum
}

// inSeconds converts a histogram of milliseconds.
func inSeconds(h *history.Histogram) *history.Histogram {
	if h != nil {
		h.Sum /= 1000
		for i := range h.Bounds {
			h.Bounds[i] /= 1000
		}
	}
	return h
}

func total(h *history.Histogram) *float64 {
	if h == nil {
		return nil
	}
	return &h.Sum
}

func peerTrips(family *dto.MetricFamily) *history.Peers {
	var peers history.Peers
	for _, series := range family.GetMetric() {
		one := &dto.MetricFamily{Type: family.Type, Metric: []*dto.Metric{series}}
		id, err := strconv.ParseUint(label(one, "To"), 16, 64)
		if h := histogram(one); h != nil && err == nil {
			peers = append(peers, history.PeerTrips{ID: id, Count: h.Count, Sum: h.Sum})
		}
	}
	if peers == nil {
		return nil
	}
	return &peers
}

// finite tells the numbers that a history and JSON can hold.
func finite(x float64) bool {
	return !math.IsNaN(x) && !math.IsInf(x, 0)
}
