package cluster

import (
	"bufio"
	"encoding/json"
	"io"
	"regexp"
	"strings"
	"unicode"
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
	// remark lines explain it only by coming last.
	remark = iota
	// cause lines are such as a signal received. The last of them counts.
	cause
	// verdict lines end the process. The first counts: what follows is a stack
	// trace or a usage text.
	verdict
)

// verdicts start the plain lines with which Go and its flag package give up.
var verdicts = []string{
	"flag provided but not defined", "invalid value ", "invalid boolean ", "bad flag syntax", "flag needs an argument",
	"panic: ", "fatal error: ", "SIGQUIT: ", "SIGABRT: ", "SIGSEGV: ", "SIGBUS: ",
}

// kubernetesVerdict matches the lines with which an API server gives up.
var kubernetesVerdict = regexp.MustCompile(`^(Error: |F\d{4} |E\d{4} .*\] "command failed")`)

// causes are in the messages that etcd or a controller logs, below the level fatal, as it leaves.
var causes = []string{
	"failed to verify flags", "error verifying flags", "failed to start", "received signal", "server error", "leaderelection lost",
}

// LastWords finds the line that says why a process ended, in what it logged.
func LastWords(log io.Reader) string {
	words, _ := lastWords(log)
	return words
}

// GaveUp says whether a process has logged a line after which it cannot go on, such as a panic.
func GaveUp(log io.Reader) bool {
	_, rank := lastWords(log)
	return rank == verdict
}

func lastWords(log io.Reader) (best string, bestRank int) {
	const longestLine, longestReason = 1 << 16, 500
	lines := bufio.NewReaderSize(log, longestLine)
	for bestRank < verdict {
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
	runes := []rune(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, best))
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
			return text, verdict
		}
	}
	for _, start := range verdicts {
		if strings.HasPrefix(text, start) {
			return text, verdict
		}
	}
	// These are the levels in the log format "console".
	if strings.Contains(text, "\tfatal\t") || strings.Contains(text, "\tpanic\t") {
		return text, verdict
	}
	if kubernetesVerdict.MatchString(text) {
		return text, verdict
	}
	for _, words := range causes {
		if strings.Contains(text, words) {
			return text, cause
		}
	}
	return text, remark
}
