// Package crashlog finds in the log of a process the line that says why it ended. It knows the
// formats of etcd, of Kubernetes' components and of the Go runtime.
//
// The last line is seldom that one, since a stack trace or a usage text follows it. So each line
// gets a rank, and the best is taken.
package crashlog

import (
	"bufio"
	"encoding/json"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
)

// entry is a line of etcd's JSON log.
type entry struct {
	Level  string `json:"level"`
	Msg    string `json:"msg"`
	Error  string `json:"error"`
	Signal string `json:"signal"`
}

// How well a line explains the end of a process.
const (
	// ordinary lines explain it only by coming last.
	ordinary = iota
	// cause lines are such as a signal received. The last of them counts.
	cause
	// fatal lines end the process. The first counts: what follows is a stack
	// trace or a usage text.
	fatal
)

// fatalPrefixes start the plain lines with which Go and its flag package give up.
var fatalPrefixes = []string{
	"flag provided but not defined", "invalid value ", "invalid boolean ", "bad flag syntax", "flag needs an argument",
	"panic: ", "fatal error: ", "SIGQUIT: ", "SIGABRT: ", "SIGSEGV: ", "SIGBUS: ",
}

// kubernetesFatal matches the lines with which an API server gives up.
var kubernetesFatal = regexp.MustCompile(`^(Error: |F\d{4} |E\d{4} .*\] "command failed")`)

// causes are in the messages that etcd or a controller logs, below the level fatal, as it leaves.
var causes = []string{
	"failed to verify flags", "error verifying flags", "failed to start",
	"received signal", "server error", "leaderelection lost",
}

// Reason finds the line that says why a process ended, in what it logged.
func Reason(log io.Reader) string {
	line, _ := bestLine(log)
	return line
}

// Fatal says whether a process has logged a line after which it cannot go on, such as a panic.
func Fatal(log io.Reader) bool {
	_, rank := bestLine(log)
	return rank == fatal
}

func bestLine(log io.Reader) (best string, bestRank int) {
	const longestLine, longestReason = 1 << 16, 500
	lines := bufio.NewReaderSize(log, longestLine)
	for bestRank < fatal {
		line, more, err := lines.ReadLine()
		if err != nil {
			break
		}
		text, rank := readLine(string(line))
		for more {
			_, more, _ = lines.ReadLine()
		}
		if text != "" && rank >= bestRank {
			best, bestRank = text, rank
		}
	}
	// The line ends up on a terminal, and may quote a scenario's flags.
	runes := []rune(words.Printable(best))
	if len(runes) > longestReason {
		return string(runes[:longestReason]) + "...", bestRank
	}
	return string(runes), bestRank
}

func readLine(line string) (text string, rank int) {
	text = strings.TrimSpace(line)
	var e entry
	if json.Unmarshal([]byte(text), &e) == nil && e.Msg != "" {
		text = e.Msg
		if detail := e.Error + e.Signal; detail != "" {
			text += ": " + detail
		}
		if e.Level == "fatal" || e.Level == "panic" {
			return text, fatal
		}
	}
	contains := func(part string) bool { return strings.Contains(text, part) }
	switch {
	case slices.ContainsFunc(fatalPrefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) }),
		contains("\tfatal\t"), contains("\tpanic\t"), // The levels in the log format "console".
		kubernetesFatal.MatchString(text):
		return text, fatal
	case slices.ContainsFunc(causes, contains):
		return text, cause
	}
	return text, ordinary
}
