// Package words has the small helpers that all text for people shares.
package words

import (
	"regexp"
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

var plainWord = regexp.MustCompile(`^[\w/.,:@+-]+$`)

// ShellQuote gives a text that a shell reads as that one word.
func ShellQuote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
