package scenarios

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
)

var (
	flagName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]*$`)
	// placeValue catches an address or a path in a flag that refusedFlags lacks.
	placeValue = regexp.MustCompile(`://|(^|[=,])(~|\.\.?)?/`)
)

// refusedFlags covers etcd 3.4 to 3.7. The first match counts.
var refusedFlags = []struct {
	names  *regexp.Regexp
	reason string
}{
	{flagPattern(`quota-backend-bytes`), "is set from cluster.quota; use that"},
	{flagPattern(`data-dir`), "names a path; choose the disk with --data-dir on the command line"},
	// This one only sounds like an address.
	{flagPattern(`socket-reuse-address`), ""},
	{
		flagPattern(`.*-(dir|file|path)|config|log-outputs?|.*log-rotation.*|auth-token`),
		"can name a path, which a file that people share must not do; remove it",
	},
	{
		flagPattern(`.*-(urls?|address|endpoints)|listen-.*|initial-cluster|discovery.*|.*distributed-tracing.*|cors|host-whitelist`),
		"names or uses an address, which a file that people share must not do; remove it",
	},
	{
		flagPattern(`name|initial-cluster-.*|force-new-cluster|proxy.*|version|help|h`),
		"would change how etcdbench starts its members; remove it",
	},
	{
		flagPattern(`(peer-)?(auto-tls|client-cert-auth)|(client|peer)-cert-allowed-.*`),
		"would change how etcdbench connects to its members; remove it",
	},
}

func flagPattern(names string) *regexp.Regexp {
	return regexp.MustCompile(`^(experimental-)?(` + names + `)$`)
}

// whyRefused returns the reason and the remedy, or "" for a flag that may be set.
// A flag that we do not know may be: it can come from a later etcd, and a member
// that does not know it says so.
func whyRefused(flag Flag) string {
	if !flagName.MatchString(flag.Name) {
		return "is not a flag's name; write it like election-timeout: 1000"
	}
	for _, refused := range refusedFlags {
		if refused.names.MatchString(flag.Name) {
			return refused.reason
		}
	}
	if placeValue.MatchString(flag.Value) {
		return "is given an address or a path, which a file that people share must not do; remove it"
	}
	return ""
}

// flagsForm is a mapping from etcd's flags to their values.
type flagsForm struct{}

func (flagsForm) decode(d *decoder, n *yamltree.Node, f field) {
	if !d.isMapping(n, f.label, "{election-timeout: 1000}") {
		return
	}
	var flags []Flag
	seen := map[string]bool{}
	for _, e := range n.Entries {
		flag := Flag{Name: strings.TrimLeft(e.Key, "-"), Value: e.Text}
		switch reason := whyRefused(flag); {
		case reason != "":
			d.Add(e.KeyAt, "etcd flag %s %s", words.Quote(flag.Name), reason)
		case seen[flag.Name]:
			d.Add(e.KeyAt, "etcd flag %q is given twice; remove one of them", flag.Name)
		case e.Kind != yamltree.Scalar:
			d.Add(e.At, "etcd flag %q cannot be %s; give it one value, such as true or 1000", flag.Name, e.Describe())
		default:
			d.decode(e, plainField("etcd flag "+words.Quote(flag.Name), &flag.Value))
			flags = append(flags, flag)
		}
		seen[flag.Name] = true
	}
	slices.SortFunc(flags, func(a, b Flag) int { return strings.Compare(a.Name, b.Name) })
	f.value.Set(reflect.ValueOf(flags))
}

func (flagsForm) encode(f field) *yamltree.Node {
	if f.value.Len() == 0 {
		return nil
	}
	n := yamltree.NewMapping()
	for _, flag := range valueOf[[]Flag](f) {
		n.Set(flag.Name, yamltree.Text(flag.Value))
	}
	return n
}

func (flagsForm) schema(field) *jsonschema.Schema {
	return &jsonschema.Schema{
		Types:                []string{"object", "null"},
		AdditionalProperties: &jsonschema.Schema{Types: []string{"string", "number", "boolean"}},
	}
}
