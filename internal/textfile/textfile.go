// Package textfile reads the text files that people write or export, such as scenarios and CSV.
//
// A file is UTF-8, or UTF-16 with a byte-order mark, which is what Windows tools write.
// Nothing is guessed. A byte that is not UTF-8, such as an é of Windows-1252, becomes U+FFFD,
// which spoils only prose: every name and number is ASCII. No error repeats the path, which
// the caller words in its own way.
package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/etcdbench/etcdbench/units"
)

// Read decodes a file or a pipe of at most limit bytes.
func Read(path string, limit units.Size) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", errors.Unwrap(err)
	}
	defer file.Close() //nolint:errcheck // It was only read.
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", errors.Unwrap(err)
	}
	if len(data) > int(limit) {
		return "", fmt.Errorf("the file is larger than the limit of %s; shorten it", limit)
	}
	return Decode(data)
}

// No-break spaces come with text that is copied from a web page. Ctrl-Z is the
// end-of-file mark of old Windows tools.
var tidy = strings.NewReplacer("\r\r\n", "\n", "\r\n", "\n", "\r", "\n", "\ufeff", "", "\u00a0", " ", "\x1a", "")

// Decode gives UTF-8 with line feeds.
func Decode(data []byte) (string, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil || bytes.IndexByte(text, 0) >= 0 {
		return "", errors.New("the file is not text, or is UTF-32, or UTF-16 with no byte-order mark; save it as UTF-8")
	}
	// After a UTF-8 byte-order mark, the decoder passes every byte on.
	return tidy.Replace(strings.ToValidUTF8(string(text), "\ufffd")), nil
}
