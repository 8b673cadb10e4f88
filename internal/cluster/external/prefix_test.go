package external

import "testing"

func TestPrefixesAreFresh(t *testing.T) {
	a, _ := NewPrefix("/team/")
	b, _ := NewPrefix("/team/")
	first := a.FirstLease()
	if a == b || first <= 0 || !a.ownsLease(first+1_000_000) || a.ownsLease(first-2) || b.ownsLease(first) {
		t.Errorf("%s has leases from %x, and %s from %x", a, first, b, b.FirstLease())
	}
	if parsed, err := ParsePrefix(a.String()); parsed != a {
		t.Errorf("%s is read as %s: %v", a, parsed, err)
	}
}

// A later release must find the leases that this one left.
func TestFirstLeaseIsStable(t *testing.T) {
	if got := (Prefix{"/etcdbench-0123456789abcdef/"}).FirstLease(); got != 0x5210113275000001 {
		t.Errorf("got %#x", got)
	}
}

func TestForeignPrefixesAreRefused(t *testing.T) {
	const run = "etcdbench-0123456789abcdef/"
	for _, text := range []string{"", "/", "/etcdbench-", "/etcdbench-0123456789abcdef", "/etcdbench-0123/", "/" + run + "registry/", "/" + run + "\n"} {
		if _, err := ParsePrefix(text); err == nil {
			t.Errorf("%q passes for a run's own", text)
		}
	}
	for _, base := range []string{"", "/registry", "/registry/pods/", "/kubernetes.io/", "/openshift.io", "/team-a/registry/",
		"/a\nb/", "/\xff/", "/" + run} {
		_, notNew := NewPrefix(base)
		if _, notParsed := ParsePrefix(base + run); notNew == nil || notParsed == nil {
			t.Errorf("%q gives %v and %v", base, notNew, notParsed)
		}
	}
}
