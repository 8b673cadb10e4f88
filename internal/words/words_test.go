package words

import (
	"strings"
	"testing"
)

func TestWording(t *testing.T) {
	fields := []string{"at", "rate", "duration", "heal-gap"}
	for _, c := range []struct{ got, want string }{
		{Count(1, "member"), "1 member"},
		{Count(0, "member"), "0 members"},
		{Count(1234567, "key"), "1,234,567 keys"},
		{Number(-123456.7, 3), "-123,457"},
		{Number(0.012345, 3), "0.0123"},
		{List(nil, "and"), ""},
		{List(fields[:1], "and"), "at"},
		{List(fields[:3], "or"), "at, rate or duration"},
		{Capital(""), ""},
		{Capital("état"), "État"},
		{Shorten("naïve", 3), "na..."},
		{Quote(strings.Repeat("x", 61)), `"` + strings.Repeat("x", 60) + `..."`},
		{Suggest("rat", fields), `did you mean "rate"?`},
		{Suggest("DUR", fields), `did you mean "duration"?`},
		{Suggest("xyzzy", fields), "use at, rate, duration or heal-gap"},
		{Printable("a\x1b[2Jb"), "a [2Jb"},
		{strings.Join(Wrap("a b /long/path c", 4), "|"), "a b|/long/path|c"},
		{ShellQuote("a/b.yaml"), "a/b.yaml"},
		{ShellQuote("it's $x"), `'it'\''s $x'`},
	} {
		if c.got != c.want {
			t.Errorf("got %q, want %q", c.got, c.want)
		}
	}
}
