// Package endtoend holds only tests. They put a proxy before real etcd members, to
// show that one lie in a whole run is caught, and that legal trouble raises no alarm.
package endtoend
