package shards

import (
	_ "embed"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/etcdbench/etcdbench/units"
)

// Job is a Kubernetes Indexed Job whose pods are the shards of one load.
type Job struct {
	// Namespace may be empty, for that of kubectl's context.
	Name, Namespace string
	Image           string
	Shards          int
	// Scenario is a resolved scenario file.
	Scenario string
	// Secret holds etcd's certificates. Endpoints are taken from it too, if they are empty.
	Secret, Endpoints string
	// Plain is set if the endpoints need no certificates.
	Plain bool
	// Flags are further flags of run.
	Flags []string
	// Patience is how long a shard waits for the others, and Hold for its result to be collected.
	Patience, Hold time.Duration
}

//go:embed job.yaml.tmpl
var jobText string

var jobTemplate = template.Must(template.New("job").Funcs(template.FuncMap{
	"quote":    strconv.Quote,
	"duration": units.FormatDuration,
	// Kubernetes expands $(NAME) in a container's arguments, but not $$(NAME).
	"literal": func(word string) string { return strconv.Quote(strings.ReplaceAll(word, "$", "$$")) },
	"indent": func(text string) string {
		return "    " + strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "\n", "\n    ")
	},
}).Parse(jobText))

var (
	// A pod's name adds its index and a suffix to the Job's, and must still do for a host.
	jobName       = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,50}[a-z0-9])?$`)
	namespaceName = regexp.MustCompile(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`)
	objectName    = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$`)
	unfitInName   = regexp.MustCompile(`[^a-z0-9]+`)
)

// JobName makes a name for the Job of a scenario.
func JobName(scenario string) string {
	name := unfitInName.ReplaceAllString("etcdbench-"+strings.ToLower(scenario), "-")
	return strings.TrimRight(name[:min(len(name), 52)], "-")
}

// configMapLimit is what Kubernetes lets a ConfigMap hold.
const configMapLimit = 1 << 20

// Write prints the Job and its ConfigMap, or nothing if Kubernetes would refuse them.
func (j Job) Write(w io.Writer) error {
	switch {
	case !jobName.MatchString(j.Name):
		return fmt.Errorf("%q cannot name a Job; use up to 52 small letters, digits and inner hyphens", j.Name)
	case j.Namespace != "" && !namespaceName.MatchString(j.Namespace):
		return fmt.Errorf("%q cannot name a namespace; use small letters, digits and inner hyphens", j.Namespace)
	case !objectName.MatchString(j.Secret):
		return fmt.Errorf("%q cannot name a Secret; use small letters, digits, and inner hyphens or dots", j.Secret)
	case strings.TrimSpace(j.Image) == "":
		return errors.New("the image is empty; name the one that you built from the Dockerfile")
	case len(j.Scenario) > configMapLimit:
		return errors.New("the resolved scenario is above the 1MiB of a ConfigMap; give its rates fewer points")
	}
	return jobTemplate.Execute(w, j)
}
