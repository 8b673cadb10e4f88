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

	"k8s.io/apimachinery/pkg/util/validation"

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
	// Wait is how long a shard waits for the others, and Hold for its result to be collected.
	Wait, Hold time.Duration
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

// longestName leaves room for the index and the suffix with which a pod's name must still do for a host.
const longestName = 52

var (
	secretName  = regexp.MustCompile(`^[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?$`)
	unfitInName = regexp.MustCompile(`[^a-z0-9]+`)
)

// JobName makes a name for the Job of a scenario.
func JobName(scenario string) string {
	name := unfitInName.ReplaceAllString("etcdbench-"+strings.ToLower(scenario), "-")
	return strings.TrimRight(name[:min(len(name), longestName)], "-")
}

// configMapLimit is what Kubernetes lets a ConfigMap hold.
const configMapLimit = 1 << 20

// Write prints the Job and its ConfigMap, or nothing if Kubernetes would refuse them.
func (j Job) Write(w io.Writer) error {
	switch {
	case len(j.Name) > longestName || validation.IsDNS1123Label(j.Name) != nil:
		return fmt.Errorf("%q cannot name a Job; use up to %d small letters, digits and inner hyphens", j.Name, longestName)
	case j.Namespace != "" && validation.IsDNS1123Label(j.Namespace) != nil:
		return fmt.Errorf("%q cannot name a namespace; use small letters, digits and inner hyphens", j.Namespace)
	case !secretName.MatchString(j.Secret):
		return fmt.Errorf("%q cannot name a Secret; use small letters, digits, and inner hyphens or dots", j.Secret)
	case strings.TrimSpace(j.Image) == "":
		return errors.New("the image is empty; name the one that you built from the Dockerfile")
	case len(j.Scenario) > configMapLimit:
		return errors.New("the resolved scenario is above the 1MiB of a ConfigMap; give its rates fewer points")
	}
	return jobTemplate.Execute(w, j)
}
