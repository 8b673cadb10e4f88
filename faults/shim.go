package faults

import (
	"github.com/etcdbench/etcdbench/internal/control"
	"github.com/etcdbench/etcdbench/internal/inject"
)

type Cluster = control.Cluster                          // shim: control.Cluster
type Clients = control.Clients                          // shim: control.Clients
type Processes = control.Processes                      // shim: control.Processes
type Stopper = control.Stopper                          // shim: control.Stopper
type Throttler = control.Throttler                      // shim: control.Throttler
type Throttle = control.Throttle                        // shim: control.Throttle
type Residency = control.Memory                         // shim: control.Memory
type Leadership = control.Leadership                    // shim: control.Leadership
type Logs = control.Logs                                // shim: control.Logs
type RaftLog = control.RaftLog                          // shim: control.RaftLog
type Keys = control.Keys                                // shim: control.Keys
type Counter = control.Counter                          // shim: control.Counter
type Epochs = control.Epochs                            // shim: control.Epochs
type Disks = control.Disks                              // shim: control.Disks
type DiskRule = control.DiskRule                        // shim: control.DiskRule
type Impairment = control.ActiveDiskRule                // shim: control.ActiveDiskRule
type DiskTally = control.DiskTally                      // shim: control.DiskTally
type Corruption = control.Corruption                    // shim: control.Corruption
type Files = control.Files                              // shim: control.Files
type Links = control.Links                              // shim: control.Links
type Node = control.Node                                // shim: control.Node
type Link = control.Link                                // shim: control.Link
type Hindrance = control.LinkRule                       // shim: control.LinkRule
type Hindered = control.ActiveLinkRule                  // shim: control.ActiveLinkRule
type Traffic = control.LinkTally                        // shim: control.LinkTally
type Maintenance = control.Maintenance                  // shim: control.Maintenance
type Snapshots = control.Snapshots                      // shim: control.Snapshots
type Snapshot = control.Snapshot                        // shim: control.Snapshot
type Restores = control.Restores                        // shim: control.Restores
type Health = control.Health                            // shim: control.Health
type Restarts = control.Restarts                        // shim: control.Restarts
type Change = control.Change                            // shim: control.Change
type Etcd = control.Etcd                                // shim: control.Etcd
type Flag = control.Flag                                // shim: control.Flag
type Membership = control.Membership                    // shim: control.Membership
type Certificates = control.Certificates                // shim: control.Certificates
type Need = control.Capabilities                        // shim: control.Capabilities
type Event = control.LogEvent                           // shim: control.LogEvent
const Garble = control.Garble                           // shim: control.Garble
const Alter = control.Alter                             // shim: control.Alter
const Drop = control.Drop                               // shim: control.Drop
const SameEtcd = control.SameEtcd                       // shim: control.SameEtcd
const NextEtcd = control.NextEtcd                       // shim: control.NextEtcd
const FirstEtcd = control.FirstEtcd                     // shim: control.FirstEtcd
const Election = control.Election                       // shim: control.Election
const RaftSnapshot = control.RaftSnapshot               // shim: control.RaftSnapshot
const LogKept = control.LogKept                         // shim: control.LogKept
const NeedProcesses = control.CanKill                   // shim: control.CanKill
const NeedStopper = control.CanShutDown                 // shim: control.CanShutDown
const NeedThrottler = control.CanThrottle               // shim: control.CanThrottle
const NeedResidency = control.CanReadMemory             // shim: control.CanReadMemory
const NeedLeadership = control.CanMoveLeader            // shim: control.CanMoveLeader
const NeedDisks = control.CanHoldDisks                  // shim: control.CanHoldDisks
const NeedPeerLinks = control.CanCutPeerLinks           // shim: control.CanCutPeerLinks
const NeedClientLinks = control.CanCutClientLinks       // shim: control.CanCutClientLinks
const NeedCommands = control.CanRunCommands             // shim: control.CanRunCommands
const NeedMaintenance = control.CanMaintain             // shim: control.CanMaintain
const NeedSnapshots = control.CanSnapshot               // shim: control.CanSnapshot
const NeedRestores = control.CanRestore                 // shim: control.CanRestore
const NeedRestarts = control.CanRestart                 // shim: control.CanRestart
const NeedMembership = control.CanChangeMembership      // shim: control.CanChangeMembership
const NeedCertificates = control.CanReplaceCertificates // shim: control.CanReplaceCertificates
const NeedFiles = control.CanAccessFiles                // shim: control.CanAccessFiles
const NeedLogs = control.CanReadLogs                    // shim: control.CanReadLogs
const NeedRaftLog = control.CanFillRaftLog              // shim: control.CanFillRaftLog

func Needs(specs []Spec) Need                      { return Specs(specs).Needs() }            // by hand: Specs(specs).Needs()
func AddedMembers(size int, specs []Spec) []string { return Specs(specs).AddedMembers(size) } // by hand: Specs(specs).AddedMembers(size)
func DiskPlan(specs []Spec) ([]DiskRule, bool) {
	return Specs(specs).DiskRules(), Needs(specs).Has(control.CanDropUnsynced)
}                           // by hand: Specs(specs).DiskRules()
func (s Spec) OneWay() bool { return s.Needs().Has(control.CanSplitDirections) }

type Zone = control.Zone               // shim: control.Zone
type Selector = inject.Selector        // shim: inject.Selector
type Answers = inject.Answers          // shim: inject.Answers
func NewAnswers(specs []Spec) *Answers { return Specs(specs).Answers() } // by hand: Specs(specs).Answers()
