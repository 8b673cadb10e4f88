package scenarios

import (
	"strings"
	"testing"
	"time"

	"github.com/etcdbench/etcdbench/workload"
)

func TestRateFiles(t *testing.T) {
	want := []workload.Point{{Rate: 10}, {At: 15 * time.Second, Rate: 42.5}}
	for name, text := range map[string]string{
		"Unix seconds":      "timestamp,value\n1769860800.25,10\n1769860815.25,42.5\n",
		"Unix milliseconds": "Time,writes\n1769860800000,10\n1769860815000,4.25e1",
		"RFC 3339":          "time,rate\n2026-01-31T12:00:00Z,10\n2026-01-31T13:00:15.000+01:00,42.5\n",
		"Grafana":           "\"Time\",\"sum(rate(x{a=\"\"b\"\",c=\"\"d\"\"}[5m]))\"\n2026-01-31 12:00:00,10 ops/s\n2026-01-31 12:00:15,42.5 ops/s\n",
		"Grafana for Excel": "sep=;\nTime;Value\n2026-01-31 12:00:00;10\n2026-01-31 12:00:15;42,5\n",
		"offsets":           "0s, 10\n15s, 42.5\n",
		"bare offsets":      "seconds\trate\n0\t10\n15\t42.5\n",
		"titles and gaps":   "Writes\n\n# note\nt,r,\n0,10,\n,,\n5,\n10,NaN\n15,42.5,\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := parseRates(text)
			if err != nil {
				t.Fatal(err)
			}
			wantEqual(t, got, want)
		})
	}
}

func TestOffsetsDoNotCountFromTheFirstRow(t *testing.T) {
	got, _ := parseRates("30,1\n")
	wantEqual(t, got, []workload.Point{{At: 30 * time.Second, Rate: 1}})
}

func TestBadRateFiles(t *testing.T) {
	for text, want := range map[string]string{
		"":                                   "no row has a time",
		"time,rate\n":                        "no row has a time",
		"t,r\n0,NaN\n":                       "no row has a time",
		"t,r\n01/02/2026 12:00,5\n":          "line 2 does not start with a time",
		"t,r\n-5,5\n0,5\n":                   "line 2 does not start with a time",
		"t,r\n1769860800000000000,5\n":       "line 2 does not start with a time",
		"t,r\n0,1\ntotal,1\n":                `line 3: "total" is not a time`,
		"t,r\n0,1\n1769860800,1\n":           `line 3: "1769860800" is not a time like that of the first row`,
		"t,r\n46053.5,1\n":                   "spreadsheet's count of days",
		"t,a,b\n0,1,2\n":                     "line 2 has 3 columns",
		"t,a,b\n0,,2\n":                      "line 2 has 3 columns",
		"t,r\n5,1\n0,1\n":                    "line 3 goes back in time",
		"t,r\n0,-1\n":                        `line 2: "-1" is negative`,
		"t,r\n0,1.2K ops/s\n":                `line 2: "1.2K" is not a rate`,
		"t;r\n0;1,200\n":                     `line 2: "1,200" is not a rate`,
		"t,r\n0,+Inf\n":                      "is not a rate",
		strings.Repeat("0,1\n", maxPoints+1): "more than the limit of 10000 rows",
	} {
		_, err := parseRates(text)
		wantError(t, err, want)
	}
}

func TestRateFileSizeLimit(t *testing.T) {
	_, err := readRates(tempFile(t, strings.Repeat("\n", int(maxCSVSize)+1)))
	wantError(t, err, "larger than the limit of 8MiB")
}
