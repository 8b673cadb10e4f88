package scenarios

import (
	"fmt"
	"strings"
	"testing"
)

// etcd-flags.txt lists the flags in the sources of etcd 3.4.13, 3.5.21, 3.6.4 and 3.7.4.
func TestEveryFlagOfEtcd(t *testing.T) {
	var allowed, refused strings.Builder
	for name := range strings.FieldsSeq(readFile(t, "testdata/etcd-flags.txt")) {
		if whyRefused(Flag{Name: name, Value: "1"}) == "" {
			fmt.Fprintln(&allowed, "allowed", name)
		} else {
			fmt.Fprintln(&refused, "refused", name)
		}
	}
	golden(t, "testdata/etcd-flags.golden", allowed.String()+refused.String())
}

func TestUnknownFlagsGoByTheirValue(t *testing.T) {
	for value, refused := range map[string]bool{
		"1000": false, "A=true,B=false": false, "1.5s": false,
		"unix://name": true, "/folder": true, "../folder": true, "~/folder": true, "a,key=/folder": true,
	} {
		if got := whyRefused(Flag{Name: "from-a-later-etcd", Value: value}); (got != "") != refused {
			t.Errorf("the value %q gives %q", value, got)
		}
	}
}
