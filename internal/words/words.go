// Package words has what all text for people shares: numbers and plurals, lists,
// "did you mean", and making a user's text safe for a terminal or a shell. It knows
// nothing of etcd, and any package may import it.
package words

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Printable keeps a file's text or a log line from steering the terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Wrap gives at least one line. It breaks no word, so a key or a path can be copied.
func Wrap(text string, room int) []string {
	var lines []string
	line := ""
	for word := range strings.FieldsSeq(Printable(text)) {
		switch {
		case line == "":
			line = word
		case utf8.RuneCountInString(line)+1+utf8.RuneCountInString(word) <= room:
			line += " " + word
		default:
			lines, line = append(lines, line), word
		}
	}
	return append(lines, line)
}

// List joins items as "a, b and c", with the conjunction given.
func List(items []string, conjunction string) string {
	if last := len(items) - 1; last > 0 {
		return strings.Join(items[:last], ", ") + " " + conjunction + " " + items[last]
	}
	return strings.Join(items, "")
}

// Capital starts a sentence with a capital letter.
func Capital(text string) string {
	_, size := utf8.DecodeRuneInString(text)
	return strings.ToUpper(text[:size]) + text[size:]
}

// Shorten keeps at most that many bytes, and marks the cut.
func Shorten(text string, most int) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "..."
}

// Quote shows a user's text in a message, which a long one must not fill.
func Quote(text string) string { return strconv.Quote(Shorten(text, 60)) }

var plainWord = regexp.MustCompile(`^[\w/.,:@+-]+$`)

// ShellQuote gives a text that a shell reads as that one word.
func ShellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
