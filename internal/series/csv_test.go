package series

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/internal/load/pace"
	"github.com/etcdbench/etcdbench/internal/testutil"
	"github.com/etcdbench/etcdbench/units"
)

func wantEqual[T comparable](t *testing.T, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRateFiles(t *testing.T) {
	want := []pace.Point{{Rate: 10}, {At: 15 * time.Second, Rate: 42.5}}
	for name, text := range map[string]string{
		"Unix seconds":      "timestamp,value\n1769860800.25,10\n1769860815.25,42.5\n",
		"Unix milliseconds": "Time,writes\n1769860800000,10\n1769860815000,4.25e1",
		"Unix nanoseconds":  "time_ns,writes\n1769860800000000000,10\n1769860815000000000,42.5",
		"RFC 3339":          "time,rate\n2026-01-31T12:00:00Z,10\n2026-01-31T13:00:15.000+01:00,42.5\n",
		"slashes and UTC":   "time,rate\n2026/01/31 12:00:00 UTC,10\n2026/01/31 12:00:15 UTC,42.5\n",
		"Grafana": `"Time","sum(rate(x_total{a=""b/m"",c=""d""}[5m]))"` +
			"\n2026-01-31 12:00:00,10 ops/s\n2026-01-31 12:00:15,42.5 ops/s\n",
		"Grafana for Excel":          "sep=;\nTime;Value\n2026-01-31 12:00:00;10\n2026-01-31 12:00:15;42,5\n",
		"offsets":                    "0s, 10\n15s, 42.5\n",
		"bare offsets":               "seconds\trate\n0\t10\n15\t42.5\n",
		"titles and gaps":            "Writes\n\n# note\nt,r,\n0,10,\n,,\n5,\n# note, more\n10,NaN\n15,42.5,\n",
		"milliseconds":               "offset_ms,writes\n0,10\n15000,42.5\n",
		"minutes":                    "Zeit [min];Rate\n0;10\n0,25;42,5\n",
		"camel case":                 "elapsedMillis|writesPerMinute\n0|600\n15000|2550\n",
		"a minute":                   "t,writes/min\n0,600\n15,2550\n",
		"five minutes":               "t,writes per 5m\n0,3000\n15,12750\n",
		"an hour, in groups":         "t;writes (1/h)\n0;36 000\n15;153'000\n",
		"units in the cells":         "t,writes\n0,600/m\n15,2550 ops/min\n",
		"a row of units":             "time,writes\nms,1/min\n0,600\n15000,2550\n",
		"a commented heading":        "# t_ms,rpm\n0,600\n15000,2550\n",
		"an empty column":            ",t,r\n,0,10\n,15,42.5\n",
		"rates first":                "writes,time\n10,0\n42.5,15\n",
		"seconds last":               "writes,seconds\n10,0\n42.5,15\n",
		"seconds in words":           "seconds since start,writes\n0,10\n15,42.5\n",
		"Unix times, however headed": "x,y\n1769860800,10\n1769860815,42.5\n",
		"a comment with a comma":     "# exported, by hand\n0,10\n15,42.5\n",
		"a unit in one word":         "t,writes_perminute\n0,600\n15,2550\n",
		"all in one word":            "t,writespermin\n0,600\n15,2550\n",
		"three decimals":             "t,r\n0,10.000\n15,42.5\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := parse(text, Options{})
			if err != nil {
				t.Fatal(err)
			}
			wantEqual(t, got.Points, want)
		})
	}
}

func TestOffsetsDoNotCountFromTheFirstRow(t *testing.T) {
	got, _ := parse("30,1\n", Options{})
	wantEqual(t, got.Points, []pace.Point{{At: 30 * time.Second, Rate: 1}})
}

func TestOptionsAndOtherCellsSettleWhatIsAmbiguous(t *testing.T) {
	const twoSeries = `"Time","RPC rate","RPC failed rate"` + "\n2026-03-02 09:00:00,10,0\n2026-03-02 09:00:02,42.5,3\n"
	for _, c := range []struct {
		text    string
		options Options
		want    []units.Rate
	}{
		{twoSeries, Options{Column: "RPC rate"}, []units.Rate{10, 42.5}},
		{twoSeries, Options{Column: "rpc failed rate"}, []units.Rate{0, 3}},
		{",time,a\n0,0,7\n1,15,8\n", Options{Column: "a"}, []units.Rate{7, 8}},
		{"t;r\n0;950\n1;1.200\n", Options{Decimal: decimalComma}, []units.Rate{950, 1200}},
		{"t;r\n0;950\n1;1.200\n", Options{Decimal: decimalPoint}, []units.Rate{950, 1.2}},
		{"t;r\n0;1.200\n1;9,5\n", Options{}, []units.Rate{1200, 9.5}},
		{"t,r\n0,\"1,200\"\n1,\"1,700.5\"\n", Options{}, []units.Rate{1200, 1700.5}},
	} {
		got, err := parse(c.text, c.options)
		if err != nil {
			t.Fatal(err)
		}
		wantEqual(t, []units.Rate{got.Points[0].Rate, got.Points[1].Rate}, c.want)
	}
	for text, want := range map[string]string{
		twoSeries:        `no series is headed "a"; write column: "RPC rate" or "RPC failed rate"`,
		"t,a,a\n0,1,2\n": `2 series are headed "a"`,
		"0,1\n":          "no headings",
	} {
		_, err := parse(text, Options{Column: "a"})
		testutil.WantError(t, err, want)
	}
}

func TestBadRateFiles(t *testing.T) {
	for _, c := range [][2]string{
		{"", "no row has a time"},
		{"time,rate\n", "no row has a time"},
		{"t,r\n0,NaN\n", "no row has a time"},
		{"0 10\n", `line 1: "0 10" is not a time and a rate`},
		{strings.Repeat("0,1\n", MaxPoints+1), "more than the limit of 10000 rows"},

		{"t,r\n01/02/2026 12:00,5\n", `line 2: "01/02/2026 12:00" is ambiguous`},
		{"t;r\n31.01.2026 12:00;5\n", `line 2: "31.01.2026 12:00" is not a time`},
		{"t,r\n-5,5\n0,5\n", `line 2: "-5" is not a time`},
		{"t,r\n1769860800000000000,5\n", `line 2: "1769860800000000000" is not a time`},
		{"t,r\n0,1\ntotal,1\n", `line 3: "total" is not a time`},
		{"t,r\nn/a,9\n1,5\n", `line 2: "n/a" is not a time`},
		{"t,r\n0,1\n,5\n", `line 3: "" is not a time`},
		{"t,r\n0,1\n#####,5\n", `line 3: "#####" is not a time`},
		{"t,r\n0,1\n1769860800,1\n", `line 3: "1769860800" is not a time like that of the first row`},
		{"t,r\n2026-01-31 12:00:00,1\n2026-01-31 12:00:05Z,1\n", "like that of the first row"},
		{"t,r\n46053.5,1\n", "spreadsheet's count of days"},
		{"t_ms,r\n1769860800,1\n", "neither a Unix time nor near the start"},
		{"t (ticks),r\n0,1\n", `"t (ticks)" leaves the unit of the times unclear`},
		{"t (10 ms),r\n0,1\n", "leaves the unit of the times unclear"},
		{"t_ms;r\n0;1\n1.000;2\n", `line 3: "1.000" is ambiguous`},
		{"t,r\n5,1\n0,1\n", `line 3: "0" goes back in time from "5"`},
		{"t,r\n1.76986E+12,10\n1.76986E+12,3000\n1.76987E+12,5\n", `line 3: the time "1.76986E+12" is repeated from line 2`},

		{"t,a,b\n0,1,2\n", `pick one with column: "a" or "b"`},
		{"t,a,b\n0,,2\n", "2 columns beside the times"},
		{"t,r\n0,900\n1,1,200\n", `line 3: "200" is in a column with no heading`},
		{"0,1,2\n", "a column with no heading"},
		{"t,r\n0,\"1\n1,2\n2,3\n", "line 2 has a quote"},

		{"t,r\n0,-1\n", `line 2: "-1" is negative`},
		{"t,r\n0,1.2K ops/s\n", `line 2: "1.2K ops/s" is not a rate`},
		{"t,r\n0,+Inf\n", "is not a rate"},
		{"Zeit;Rate\n0;950\n1;1.200\n2;12.500\n", `line 3: "1.200" is ambiguous; add decimal: point if it is 1.2, or`},
		{"t,r\n0,900\n2,\"1,200\"\n", `line 3: "1,200" is ambiguous; add decimal: point if it is 1200, or`},
		{"t;r\n0;1.5\n1;1,5\n", `line 3: "1,5" does not fit a column with a decimal point`},
		{"t,writes/min\n0,10 ops/s\n", "another unit than its heading"},
		{"t,writes (thousands)\n0,1\n", "heads scaled numbers"},
		{"t,kops/s\n0,1\n", "heads scaled numbers"},
		{"t,rate(x[1m]) * 60\n0,1\n", "heads scaled numbers"},
		{"t,MiB/s\n0,1\n", "heads no rate of operations"},
		{"t,increase(x[5m])\n0,1\n", "in what time its operations come"},
		{"Writes per minute\nt,value\n0,1\n", "may give the unit of the rates"},
		{"id,w\n0,1\n", `the headings "id,w" leave unclear which column has the times`},
		{",w\n0,1\n", "which column has the times"},
		{"month,w\n0,1\n", "which column has the times"},
		{"writes,s\n0,1\n", "which column has the times"},
		{"writes (min),seconds\n0,1\n", "which column has the times"},
		{"date,w\n202601311200,1\n", "a date without its separators"},
		{"t,etcd_mvcc_put_total\n0,100\n1,150\n", "may be a counter"},
	} {
		_, err := parse(c[0], Options{})
		testutil.WantError(t, err, c[1])
	}
}

func TestARowNumberIsNoTime(t *testing.T) {
	got, err := parse("id,minute,w\n0,0,5\n1,60,7\n", Options{Column: "w"})
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, got.Points, []pace.Point{{Rate: 5}, {At: time.Hour, Rate: 7}})
}

// headedRates reads rates that rise from 600, with one fall.
func headedRates(heading string) (Series, error) {
	rows := "\n0,600\n1,700\n2,800\n3,5\n4,90\n"
	return parse(`Time,"`+strings.ReplaceAll(heading, `"`, `""`)+`"`+rows, Options{})
}

func TestOrdinaryHeadingsAreReadAsPerSecond(t *testing.T) {
	for _, heading := range []string{
		"sum(rate(etcd_mvcc_put_total[5m]))", "sum by (job) (irate(etcd_mvcc_put_total[1h30m] offset 1d))",
		"max_over_time(rate(x_total[$__rate_interval])[1h:1m])", "job:etcd_mvcc_put_total:rate5m",
		`{instance="10.0.0.5:2379", job="a/m", handler="x_total"}`, `{__name__="job:puts:rate1m"}`,
		"10.0.0.5:2379", "ip-10-0-1-5.us-east-1d.internal", "etcd-a-m0", "prod/m1",
		"etcd-7d9f-5m2xh puts", "k8s-master-1",
		"RPC Rate", "Write rate (5m)", "writes, 5 minute average", "Min", "min writes", "Total", "admin", "Value #A",
		"\ufffdcritures", "D\ufffdbit", "acc\ufffds",
	} {
		if got, err := headedRates(heading); err != nil || got.Points[0].Rate != 600 {
			t.Errorf("%s gives %v, %v", heading, got.Points, err)
		}
	}
}

func TestHeadingsOfOtherThanRatesAreRefused(t *testing.T) {
	for why, headings := range map[string][]string{
		"may be a counter": {
			"sum by (job) (etcd_mvcc_put_total)", "max(etcd_mvcc_put_total) by (job)", "etcd_mvcc_put_total m0",
			`{__name__="etcd_mvcc_put_total",job="etcd"}`, `x_seconds_count{job="rate"}`,
		},
		"in what time its operations come": {
			"writes (min)", "writes [h]", "writes min-1", "writesmin", "writes_1m", "WriteOps Sum 5 minutes",
			"count_over_time(x[5m])", "sum_over_time(x[5m])", "idelta(x[5m])",
		},
		"save the file as UTF-8": {"writes \ufffd1000", "writes (10 \ufffd)", "writes\ufffd/\ufffdmin"},
		"scaled numbers": {
			"60 * rate(x_total[5m])", "sum(rate(x[5m]) / 60) by (job)", `rate(x{a="b"}[5m]) * 60 + rate(y{a="b"}[5m])`,
		},
	} {
		for _, heading := range headings {
			if _, err := headedRates(heading); err == nil || !strings.Contains(err.Error(), why) {
				t.Errorf("%s gives %v, want %q", heading, err, why)
			}
		}
	}
}

func TestRateFileSizeLimit(t *testing.T) {
	_, err := Read(testutil.WriteFile(t, filepath.Join(t.TempDir(), "a.csv"), strings.Repeat("\n", int(maxCSVSize)+1)), Options{})
	testutil.WantError(t, err, "larger than the limit of 8MiB")
}

func FuzzRates(f *testing.F) {
	f.Add("time,writes\nms,1/min\n0,600\n15000,\"2,550.5\"\n", "writes")
	f.Add("#;\n;0;1\n", "")
	f.Fuzz(func(t *testing.T, text, column string) {
		got, err := parse(text, Options{Column: column})
		for i, p := range got.Points {
			if err != nil || p.Rate < 0 || p.At < 0 || (i > 0 && p.At < got.Points[i-1].At) {
				t.Fatal(got.Points, err)
			}
		}
	})
}
