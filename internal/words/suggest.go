package words

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Suggest is the remedy for a wrong name: the nearest valid one, or all of them.
func Suggest(wrong string, valid []string) string {
	const most = 15
	if name, found := Nearest(wrong, valid); found {
		return fmt.Sprintf("did you mean %q?", name)
	}
	if len(valid) > most {
		return "use one such as " + List(valid[:most], "or")
	}
	return "use " + List(valid, "or")
}

// Nearest finds a valid name that is a few slips from wrong, or else one that
// wrong abbreviates or spells out.
func Nearest(wrong string, valid []string) (name string, found bool) {
	// The distance costs the product of the lengths.
	const longest = 100
	wrong = strings.ToLower(Shorten(wrong, longest))
	best := min(len(wrong)/2, 3) + 1
	for _, candidate := range valid {
		distance := levenshtein.ComputeDistance(wrong, strings.ToLower(candidate))
		// The first letter is seldom the slip: rat is rate, not at.
		winsTie := found && distance == best && wrong != "" && name[0] != wrong[0] && candidate[0] == wrong[0]
		if distance < best || winsTie {
			name, found, best = candidate, true, distance
		}
	}
	if found || len(wrong) < 3 {
		return name, found
	}
	for _, candidate := range valid {
		abbreviated := strings.HasPrefix(candidate, wrong) || strings.HasSuffix(candidate, wrong)
		if abbreviated || len(candidate) >= 3 && strings.HasPrefix(wrong, candidate) {
			return candidate, true
		}
	}
	return "", false
}
