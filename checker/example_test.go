package checker_test

import (
	"context"
	"fmt"
	"time"

	"github.com/etcdbench/etcdbench/checker"
	"github.com/etcdbench/etcdbench/history"
)

// A write is acknowledged, and a read that is sent afterwards does not see it.
func ExampleCheck() {
	records := []history.Record{
		&history.Cluster{Members: []history.Member{{Name: "m0"}, {Name: "m1"}, {Name: "m2"}}},
		&history.Epoch{Revision: 1},

		&history.Call{Time: 1 * time.Second, ID: 1, Member: "m0", Request: history.Request{
			Put: &history.Put{Key: "colour", Value: history.Fingerprint([]byte("red"))},
		}},
		&history.Answer{Time: 2 * time.Second, Call: 1, Outcome: history.Succeeded, Response: history.Response{Revision: 2}},

		&history.Call{Time: 3 * time.Second, ID: 2, Member: "m1", Request: history.Request{
			Range: &history.Range{Key: "colour"},
		}},
		&history.Answer{Time: 4 * time.Second, Call: 2, Outcome: history.Succeeded, Response: history.Response{Revision: 1}},
	}

	report, err := checker.Check(context.Background(), history.Of(records))
	if err != nil {
		fmt.Println(err)
		return
	}
	for _, v := range report.Violations {
		fmt.Println(report.Verdict, "of", v.Property)
		for _, e := range v.Evidence {
			fmt.Printf("%.0f s, %s: %s\n", e.Start, e.Member, e.Text)
		}
	}
	// Output:
	// violation of linearizability
	// 1 s, m0: put "colour" = #71dd54 -> written at revision 2
	// 3 s, m1: get "colour" -> no value at revision 1
}
