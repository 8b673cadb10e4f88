package scenarios

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/etcdbench/etcdbench/internal/inject"
	"github.com/etcdbench/etcdbench/internal/words"
	"github.com/etcdbench/etcdbench/internal/yamltree"
)

var memberName = regexp.MustCompile(`^m\d+$`)

// zonesForm is a mapping from the names of zones to their members.
type zonesForm struct{}

func (zonesForm) decode(d *decoder, n *yamltree.Node, f field) {
	if !d.isMapping(n, f.label, "{a: [m0, m1], b: [m2]}") {
		return
	}
	var zones []Zone
	for _, e := range n.Entries {
		zone := Zone{Name: e.Key}
		if slices.Contains(inject.Keywords, zone.Name) || memberName.MatchString(zone.Name) {
			d.Add(e.KeyAt, "zone %q has a name that already means members in a fault; choose another name", zone.Name)
		} else if !validName.MatchString(zone.Name) {
			d.Add(e.KeyAt, "%s cannot be the name of a zone; %s", words.Quote(zone.Name), nameRemedy)
		}
		d.decode(e, plainField(f.label+"."+zone.Name, &zone.Members))
		zones = append(zones, zone)
	}
	slices.SortFunc(zones, func(a, b Zone) int { return strings.Compare(a.Name, b.Name) })
	f.value.Set(reflect.ValueOf(zones))
}

func (zonesForm) encode(f field) *yamltree.Node {
	if f.value.Len() == 0 {
		return nil
	}
	n := yamltree.NewMapping()
	for _, zone := range valueOf[[]Zone](f) {
		n.Set(zone.Name, yamltree.TextList(zone.Members))
	}
	return n
}

func (zonesForm) schema(field) *jsonschema.Schema {
	members := plainField("", new([]string)).schema()
	return &jsonschema.Schema{Types: []string{"object", "null"}, AdditionalProperties: members}
}

// checkZones wants each member of a zone to exist, and to be in no other.
func (d *decoder) checkZones(n *yamltree.Node, cluster Cluster) {
	members := cluster.MemberNames()
	home := map[string]string{}
	for _, zone := range cluster.Zones {
		for _, member := range zone.Members {
			if !slices.Contains(members, member) {
				d.Add(n.Where(zone.Name), "zone %q names the unknown member %s; use %s",
					zone.Name, words.Quote(member), words.List(members, "or"))
			} else if other, taken := home[member]; taken {
				d.Add(n.Where(zone.Name), "zone %q names %s, which is already in zone %q; name each member once", zone.Name, member, other)
			}
			home[member] = zone.Name
		}
	}
}
