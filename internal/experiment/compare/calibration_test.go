package compare

import (
	"encoding/csv"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"

	"github.com/etcdbench/etcdbench/results"
)

// realRuns gives recorded runs on a plain disk, and on one that was 10 ms slower.
func realRuns(t *testing.T) (plain, slower side) {
	t.Helper()
	file, err := os.Open("testdata/runs.csv")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close() //nolint:errcheck // It was only read.
	reader := csv.NewReader(file)
	reader.Comment = '#'
	rows, err := reader.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		r := &results.Result{Outcome: results.Pass, Metrics: results.Metrics{}}
		for i, cell := range row[1:] {
			if r.Metrics[rows[0][i+1]], err = strconv.ParseFloat(cell, 64); err != nil {
				t.Fatal(err)
			}
		}
		if row[0] == "slower" {
			slower = append(slower, r)
		} else {
			plain = append(plain, r)
		}
	}
	return plain, slower
}

func TestCalibrationOnRealRuns(t *testing.T) {
	const trials, busyRuns = 1000, 17
	plain, slower := realRuns(t)
	random := rand.New(rand.NewPCG(7, 8))
	draw := func(pool side, n int) (drawn side) {
		for _, i := range random.Perm(len(pool))[:n] {
			drawn = append(drawn, pool[i])
		}
		return drawn
	}
	for _, c := range []struct {
		machine string
		pool    side
	}{{"busy", plain[:busyRuns]}, {"quiet", plain[busyRuns:]}, {"changing", plain}} {
		equal, caught := map[results.Outcome]int{}, 0
		for range trials {
			ten := draw(c.pool, 10)
			equal[compareResults(ten[:5], ten[5:], Defaults()).Outcome]++
			if compareResults(ten[:5], draw(slower, 5), Defaults()).Outcome == results.Fail {
				caught++
			}
		}
		t.Logf("a %s machine, in %d: %d false alarms, %d without an answer, the slower disk caught in %d",
			c.machine, trials, equal[results.Fail], equal[results.Inconclusive], caught)
		// Well below 1 and 3 in 20, so that a batch of 20 seldom has more.
		if equal[results.Fail] > trials*3/100 || equal[results.Inconclusive] > trials*9/100 || caught < trials {
			t.Errorf("it is out of tune on a %s machine", c.machine)
		}
	}
}
