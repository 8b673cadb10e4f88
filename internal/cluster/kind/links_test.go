package kind

import (
	"maps"
	"net/netip"
	"testing"
)

func TestAMeasureCountsItsOwnRulesAndSenders(t *testing.T) {
	got := parseCounters(`-N ETCDBENCH
-A ETCDBENCH -s 10.89.0.3/32 -p tcp -m multiport --ports 2380 -m comment --comment cut1 -c 5 700
-A ETCDBENCH -s 10.89.0.4/32 -p tcp -m multiport --ports 2380 -m comment --comment "cut1" -c 1 60
-A ETCDBENCH -s 10.89.0.4/32 -p tcp -m multiport --ports 2380 -m comment --comment cut12 -c 9 900
-A ETCDBENCH -s 10.89.0.3/32 -p tcp -m multiport --ports 2380 -c 5 700 -j DROP
0      412    10.89.0.2:2380  10.89.0.3:40000 cubic rto:204 bytes_sent:9 bytes_received:1234 segs_out:3
0      0      [::ffff:10.89.0.2]:41000  [::ffff:10.89.0.4]:2380 cubic rto:204 bytes_sent:9
0      0      10.89.0.2:2380  10.89.0.5:40000 cubic rto:204 bytes_received:77
`, "cut1", []netip.Addr{netip.MustParseAddr("10.89.0.3"), netip.MustParseAddr("10.89.0.4")})
	want := map[string]int64{"10.89.0.2:2380 10.89.0.3:40000": 1234, "[::ffff:10.89.0.2]:41000 [::ffff:10.89.0.4]:2380": 0}
	if got.packets != 6 || got.bytes != 760 || !maps.Equal(got.received, want) {
		t.Errorf("it measures %+v", got)
	}
}
