// Package speed holds the benchmarks of what the harness itself costs: CPU for each
// write, the pacer's lateness, and memory. They run the real command on real members.
package speed
