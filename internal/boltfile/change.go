package boltfile

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

// Change is a record of etcd's bucket "key": one write of one key.
type Change struct {
	Revision int64
	Deleted  bool
	// Key is empty in the record that a restore leaves when it bumps the revision.
	Key, Value     []byte
	Version, Lease int64
}

// Revision reads a revision as etcd's buckets hold it, and reports whether it is one.
func Revision(text []byte) (main int64, ok bool) {
	const length = 8 + 1 + 8
	if len(text) < length || text[8] != '_' || len(text) > length && string(text[length:]) != "t" {
		return 0, false
	}
	main = int64(binary.BigEndian.Uint64(text))
	return main, main >= 0
}

// ReadChange copies nothing, so its cost does not grow with the value.
func ReadChange(key, record []byte) (c Change, err error) {
	// These are the numbers of the fields of mvccpb.KeyValue.
	const keyField, versionField, valueField, leaseField = 1, 4, 5, 6
	var ok bool
	if c.Revision, ok = Revision(key); !ok {
		return c, ErrDamaged
	}
	c.Deleted = len(key) > 17
	for len(record) > 0 {
		field, kind, n := protowire.ConsumeTag(record)
		if n < 0 {
			return c, ErrDamaged
		}
		record = record[n:]
		var text []byte
		var number uint64
		switch isText := field == keyField || field == valueField; {
		case isText && kind == protowire.BytesType:
			text, n = protowire.ConsumeBytes(record)
		case !isText && field <= leaseField && kind == protowire.VarintType:
			number, n = protowire.ConsumeVarint(record)
		case field > leaseField:
			n = protowire.ConsumeFieldValue(field, kind, record)
		default:
			n = -1
		}
		if n < 0 {
			return c, ErrDamaged
		}
		switch record = record[n:]; field {
		case keyField:
			c.Key = text
		case valueField:
			c.Value = text
		case versionField:
			c.Version = int64(number)
		case leaseField:
			c.Lease = int64(number)
		}
	}
	return c, nil
}
