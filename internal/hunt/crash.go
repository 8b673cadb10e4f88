package hunt

import (
	"bufio"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/results"
)

var (
	// badSetUp matches the words of a member that was refused its flags, or that the machine failed.
	badSetUp = regexp.MustCompile(`flag provided but not defined|invalid value .* for flag|verify(ing)? flags|address already in use|` +
		`no space left on device|too many open files|out of memory|cannot allocate memory`)
	// runtimePanic matches the words of Go's own panics, which do not say what went wrong where.
	runtimePanic = regexp.MustCompile(`^(panic: (runtime error|close of|send on|sync:|assignment to|interface conversion)|fatal error: |SIG)`)
	fatalLine    = regexp.MustCompile(`^(panic: |fatal error: |SIG[A-Z]+: )|"level":"(panic|fatal)"|\t(panic|fatal)\t`)
	etcdsFrame   = regexp.MustCompile(`^go\.etcd\.io/\S*?([^/\s]+)\([^()]*\)$`)
)

// crashes lists the members that ended by themselves.
func crashes(r *results.Result, dir string) (found []Symptom) {
	for _, crash := range r.Crashes {
		// In a cluster that never came up, only a panic is sure to be etcd's fault.
		if badSetUp.MatchString(crash.Line) || r.Cluster == nil && !fatalLine.MatchString(crash.Line) {
			continue
		}
		line := cmp.Or(crash.Line, "it ended without a word")
		s := Symptom{Kind: Crash, Signature: "crash: " + normalize(line), Example: line, Member: crash.Member}
		if filepath.IsLocal(crash.Log) {
			s.Log = lastLines(filepath.Join(dir, crash.Log))
		}
		if runtimePanic.MatchString(line) {
			s.Where = innermostFrame(s.Log)
			s.Signature += s.Where
		}
		found = append(found, s)
	}
	return found
}

var (
	quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)
	// normalizers apply in order, each to what those before it left.
	normalizers = []struct {
		pattern *regexp.Regexp
		with    string
	}{
		{regexp.MustCompile(`(^|[ (=])/[^\s:,)]+`), "${1}PATH"},
		{regexp.MustCompile(`\bm\d+\b`), "MEMBER"},
		{regexp.MustCompile(`\b(\d+(\.\d+)?(h|m|s|ms|us|µs|ns))+\b`), "TIME"},
		{regexp.MustCompile(`\b0x[0-9a-f]+\b|\b[0-9a-f]*\d[0-9a-f]*\b|\b[a-f]{8,}\b`), "N"},
		{regexp.MustCompile(`\B-N`), "N"},
		{regexp.MustCompile(`\bN([.,]N)+\b`), "N"},
	}
)

// normalize takes out of a line of etcd's what differs between repeats of one crash. Quoted
// text with a space in it is taken for a message, and any other for a key.
func normalize(line string) string {
	line = quoted.ReplaceAllStringFunc(line, func(q string) string {
		if strings.Contains(q, " ") {
			return q
		}
		return "KEY"
	})
	for _, b := range normalizers {
		line = b.pattern.ReplaceAllString(line, b.with)
	}
	return words.Printable(line)
}

// innermostFrame names the innermost function of etcd's in a stack trace.
func innermostFrame(log []string) string {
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
		ended = ended || fatalLine.MatchString(line)
		lines = append(lines, strings.ToValidUTF8(line[:min(len(line), longestLine)], ""))
	}
	return lines
}
