package explore

import (
	"bufio"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/etcdbench/etcdbench/results"
)

var (
	death = regexp.MustCompile(`^the member (m\d+) died unplanned(?: at \S+)?: (.*)`)
	// notItsOwnEnd matches a death that came from the machine or from the harness.
	notItsOwnEnd = regexp.MustCompile(`not by this run|received signal|could not be started again|flag provided but not defined|address already in use`)
	exitStatus   = regexp.MustCompile(`^(exit status \d+|signal: [a-z ]+): `)
	// anywhere matches the words of Go's own panics, which do not say what went wrong where.
	anywhere   = regexp.MustCompile(`^(panic: (runtime error|close of|send on|sync:|assignment to|interface conversion)|fatal error: |SIG)`)
	givesUp    = regexp.MustCompile(`^(panic: |fatal error: |SIG[A-Z]+: )|"level":"(panic|fatal)"|\t(panic|fatal)\t`)
	etcdsFrame = regexp.MustCompile(`^go\.etcd\.io/\S*?([^/\s]+)\([^()]*\)$`)
)

// crashes lists the members that ended by themselves. One that never came up was
// refused its set-up, which is no finding.
func crashes(r *results.Result, dir string) (found []Symptom) {
	if r.Cluster == nil {
		return nil
	}
	for _, reason := range r.Reasons {
		match := death.FindStringSubmatch(reason)
		if match == nil || notItsOwnEnd.MatchString(match[2]) {
			continue
		}
		member, cause := match[1], exitStatus.ReplaceAllString(match[2], "")
		s := Symptom{Kind: Crash, Signature: "crash: " + blank(cause), Example: reason, Log: lastLines(filepath.Join(dir, "logs", member+".log"))}
		if anywhere.MatchString(cause) {
			s.Signature += place(s.Log)
		}
		found = append(found, s)
	}
	return found
}

// place names the innermost function of etcd's in a stack trace.
func place(log []string) string {
	for _, line := range log {
		if match := etcdsFrame.FindStringSubmatch(line); match != nil {
			return " in " + match[1]
		}
	}
	return ""
}

// lastLines gives the part of a log around the first line with which its process gave
// up, or else its end. It gives what it could read.
func lastLines(path string) (lines []string) {
	const before, after, longestLine = 8, 40, 2000
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	log := bufio.NewScanner(file)
	log.Buffer(nil, 16<<20)
	for ended := false; len(lines) <= before+after && log.Scan(); {
		line := log.Text()
		if !ended && len(lines) > before {
			lines = lines[1:]
		}
		ended = ended || givesUp.MatchString(line)
		lines = append(lines, strings.ToValidUTF8(line[:min(len(line), longestLine)], ""))
	}
	return lines
}
