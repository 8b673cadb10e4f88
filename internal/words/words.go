// Package words has the small helpers that all text for people shares.
package words

import (
	"strings"
	"unicode"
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
