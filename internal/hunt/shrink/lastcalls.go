package shrink

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/etcdbench/etcdbench/history"
)

// lastCalls gives the first few calls that a member got in the second before it crashed,
// and never answered. It gives none if the history cannot be read.
func lastCalls(dir, member string) (lines []string) {
	const most, longest = 5, 2000
	type call struct {
		sent time.Duration
		text string
	}
	open := map[uint64]call{}
	for record, err := range history.Open(filepath.Join(dir, history.FileName)) {
		if err != nil {
			return nil
		}
		switch r := record.(type) {
		case *history.Call:
			if r.Member == member {
				request, _ := json.Marshal(r.Request) // It holds only numbers and text.
				open[r.ID] = call{r.Time, fmt.Sprintf("at %.4fs, call %d: %.*s", r.Time.Seconds(), r.ID, longest, request)}
			}
		case *history.Answer:
			if r.Outcome != history.Unknown {
				delete(open, r.Call)
			}
		case *history.MemberEvent:
			if r.Member != member || r.LastWords == nil {
				continue
			}
			for _, id := range slices.Sorted(maps.Keys(open)) {
				if len(lines) < most && open[id].sent > r.Time-time.Second {
					lines = append(lines, open[id].text)
				}
			}
			return lines
		}
	}
	return nil
}
