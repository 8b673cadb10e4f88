package history

import "hash/crc32"

// FileName is the history's name in a result directory.
const FileName = "history.bin"

// A file is the line "etcdbench history VERSION" and then blocks. A block is its
// length, the checksum of that length, the checksum of its data (four bytes each,
// little-endian) and the data: one zstd frame of whole records. The length has a
// checksum of its own so that a damaged one is not mistaken for a cut-off file.
const (
	magic         = "etcdbench history "
	formatVersion = 1
	blockHeadSize = 12
	// maxBlockSize bounds a block, packed or not. One record may be a whole list.
	maxBlockSize = 1 << 30
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(b []byte) uint32 { return crc32.Checksum(b, castagnoli) }
