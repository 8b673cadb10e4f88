version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
    - wastedassign
  settings:
    misspell:
      ignore-rules: [cancelled]
    errcheck:
      # What goes to a terminal has nowhere else to report its failure.
      exclude-functions: [fmt.Fprint, fmt.Fprintf, fmt.Fprintln]
    # The layers of docs/architecture.md. A rule denies the whole module, and then
    # allows the packages that its folder may import. Tests may import more.
    depguard:
      rules:
        leaves:
          list-mode: lax
          files: ["**/history/*.go", "**/units/*.go", "**/internal/gate/*.go", "!$test"]
          allow: [github.com/etcdbench/etcdbench/units]
          deny: &module
            - {pkg: github.com/etcdbench/etcdbench, desc: see the layers in docs/architecture.md}
        over-history:
          list-mode: lax
          files: ["**/workload/*.go", "**/faults/*.go", "!$test"]
          allow:
            - github.com/etcdbench/etcdbench/history
            - github.com/etcdbench/etcdbench/internal/gate
            - github.com/etcdbench/etcdbench/internal/sleep
            - github.com/etcdbench/etcdbench/internal/words
            - github.com/etcdbench/etcdbench/units
            - github.com/etcdbench/etcdbench/workload/internal
          deny: *module
        checker:
          list-mode: lax
          files: ["**/checker/*.go", "!$test"]
          allow: [github.com/etcdbench/etcdbench/history, github.com/etcdbench/etcdbench/units]
          deny:
            - {pkg: github.com/etcdbench/etcdbench, desc: see the layers in docs/architecture.md}
            - {pkg: go.etcd.io, desc: the checker has no etcd client}
            - {pkg: os, desc: the checker does no I/O}
            - {pkg: net, desc: the checker does no I/O}
        results:
          list-mode: lax
          files: ["**/results/**.go", "!$test"]
          allow:
            - github.com/etcdbench/etcdbench/checker
            - github.com/etcdbench/etcdbench/history
            - github.com/etcdbench/etcdbench/results
            - github.com/etcdbench/etcdbench/internal/plural
            - github.com/etcdbench/etcdbench/internal/sleep
            - github.com/etcdbench/etcdbench/internal/words
            - github.com/etcdbench/etcdbench/units
          deny: *module
        scenarios:
          list-mode: lax
          files: ["**/scenarios/*.go", "!$test"]
          allow:
            - github.com/etcdbench/etcdbench/faults
            - github.com/etcdbench/etcdbench/history
            - github.com/etcdbench/etcdbench/results
            - github.com/etcdbench/etcdbench/internal/sleep
            - github.com/etcdbench/etcdbench/internal/words
            - github.com/etcdbench/etcdbench/units
            - github.com/etcdbench/etcdbench/workload
          deny: *module
        cluster:
          list-mode: lax
          files: ["**/internal/cluster/**.go", "!$test"]
          allow:
            - github.com/etcdbench/etcdbench/faults
            - github.com/etcdbench/etcdbench/history
            - github.com/etcdbench/etcdbench/internal/boltfile
            - github.com/etcdbench/etcdbench/internal/cluster
            - github.com/etcdbench/etcdbench/internal/gate
            - github.com/etcdbench/etcdbench/kind-configs
            - github.com/etcdbench/etcdbench/scenarios
            - github.com/etcdbench/etcdbench/internal/sleep
            - github.com/etcdbench/etcdbench/internal/words
            - github.com/etcdbench/etcdbench/units
          deny: *module
        run:
          list-mode: lax
          files: ["**/internal/run/*.go", "!$test"]
          deny:
            - {pkg: github.com/etcdbench/etcdbench/internal/cli, desc: see the layers in docs/architecture.md}
        main:
          list-mode: lax
          files: ["**/cmd/**.go", "!$test"]
          allow: [github.com/etcdbench/etcdbench/internal/cli]
          deny: *module
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/etcdbench/etcdbench]
