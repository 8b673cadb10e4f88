//go:build !linux

package dbfile

var copyRange = copyThroughMemory
