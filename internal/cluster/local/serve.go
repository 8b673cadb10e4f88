package local

import (
	"os"
	"slices"

	"go.etcd.io/etcd/server/v3/etcdmain"
)

// memberFlag is the first argument of a member. It looks like a flag so that a
// test binary without ServeIfMember refuses it, and does not run its tests again.
const memberFlag = "--etcd-member"

// ServeIfMember runs etcd and never returns, if Start began this process as a
// member. Otherwise it returns at once. main and TestMain must call it first.
func ServeIfMember() {
	if len(os.Args) < 2 || os.Args[1] != memberFlag {
		return
	}
	// etcdmain is etcd's own flag parser in front of embed.StartEtcd, so every
	// flag means just what it does to a stock binary.
	os.Args = slices.Delete(os.Args, 1, 2)
	etcdmain.Main(os.Args)
	os.Exit(0)
}
