package apiserver

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/etcdbench/etcdbench/internal/load/plan"
)

func TestValuesAreUniqueAndOfTheirSize(t *testing.T) {
	v, seen := NewValues(5000, ""), map[string]bool{}
	for i := range 2 * fillerSlack {
		size := []int{64, 65, 5000}[i%3]
		custom, builtIn := v.Encode(nil, plan.Reports, size, plan.Nobody), v.Encode(nil, plan.Pods, 64, 7)
		if len(custom) != size || v.holderOf(plan.Pods, builtIn) != 7 || len(builtIn) != 64 || seen[string(builtIn)] {
			t.Fatalf("value %d: sizes %d and %d, seen before: %t", i, len(custom), len(builtIn), seen[string(builtIn)])
		}
		if i < 100 && (!json.Valid(custom) || !bytes.HasPrefix(builtIn, []byte("k8s\x00"))) {
			t.Fatalf("badly framed: %q and %q", custom, builtIn)
		}
		seen[string(builtIn)] = true
	}
}

func TestEncryptedValuesGrowAsKubernetesMakesThem(t *testing.T) {
	for provider, want := range map[string]int{"aescbc": 1047, "aesgcm": 1051, "secretbox": 1066, "kms": 1154} {
		v := NewValues(1000, provider)
		value := v.Encode(nil, plan.Reports, 1000, 3)
		if len(value) != want || !bytes.HasPrefix(value, []byte("k8s:enc:"+provider+":")) || v.holderOf(plan.Reports, value) != 3 {
			t.Errorf("%s gives %d bytes that start %q, want %d", provider, len(value), value[:30], want)
		}
	}
}
