package kind

import (
	"fmt"
	"regexp"

	"sigs.k8s.io/kind/pkg/log"
)

// steps is a logger for kind that passes on its warnings, and each step as it begins.
type steps struct{ say func(string) }

var stepBegins = regexp.MustCompile(`^ • ([ -~]*[!-~])`)

func (s steps) Warn(message string)               { s.say("kind: " + message) }
func (s steps) Warnf(format string, args ...any)  { s.Warn(fmt.Sprintf(format, args...)) }
func (s steps) Error(message string)              { s.Warn(message) }
func (s steps) Errorf(format string, args ...any) { s.Warnf(format, args...) }
func (s steps) Infof(format string, args ...any)  { s.Info(fmt.Sprintf(format, args...)) }
func (steps) Enabled() bool                       { return true }

func (s steps) Info(message string) {
	if step := stepBegins.FindStringSubmatch(message); step != nil {
		s.say("kind: " + step[1])
	}
}

func (s steps) V(level log.Level) log.InfoLogger {
	if level > 0 {
		return log.NoopInfoLogger{}
	}
	return s
}
