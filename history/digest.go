package history

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"os"

	"github.com/cespare/xxhash/v2"
)

// Digest tells a history file from any other, as long as its records can be read. It takes only
// the file's size and the checksums of its blocks, to which a pass over the records holds the data.
// It guards against accidents, and not against forgery.
func Digest(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	first, err := readVersion(bufio.NewReader(file))
	if err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
	}
	hash, head := xxhash.New(), make([]byte, blockHeadSize)
	for at := int64(first); at+blockHeadSize <= info.Size(); {
		if _, err := file.ReadAt(head, at); err != nil {
			return "", err
		}
		_, _ = hash.Write(head)
		at += blockHeadSize + int64(binary.LittleEndian.Uint32(head))
	}
	return fmt.Sprintf("%d %016x", info.Size(), hash.Sum64()), nil
}
