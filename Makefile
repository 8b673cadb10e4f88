GOLANGCI_LINT_VERSION := v2.15.0
GOLANGCI_LINT ?= bin/golangci-lint-$(GOLANGCI_LINT_VERSION)

.PHONY: help build test test-race test-long test-stock test-api test-import test-kind test-loss fidelity needs-api bugs test-short lint golangci vet-linux vet-macos compile-race bench crosscheck release

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-12s %s\n", $$1, $$2}' Makefile

build: ## Build bin/etcdbench
	go build -o bin/etcdbench ./cmd/etcdbench

release: ## Build archives for Linux and macOS, with checksums, in dist/
	rm -rf dist
	set -e; for target in linux/amd64 linux/arm64 darwin/amd64 darwin/arm64; do \
		name=etcdbench-$${target%/*}-$${target#*/}; \
		CGO_ENABLED=0 GOOS=$${target%/*} GOARCH=$${target#*/} go build -trimpath -ldflags='-s -w' -o dist/$$name/etcdbench ./cmd/etcdbench; \
		cp -R README.md CHANGELOG.md docs examples dist/$$name; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done
	cd dist && { sha256sum *.tar.gz 2>/dev/null || shasum -a 256 *.tar.gz; } > SHA256SUMS

# make lint vets more than go test does, which would analyse every dependency once more.
GO_TEST := go test -vet=off

# endtoend takes longest, so it starts first.
test: ## Run every test that needs only Go, with real etcd members
	$(GO_TEST) -count=1 -timeout 15m ./internal/endtoend ./...

# Each test binary of the race detector sleeps for a second as it exits, so a third one fills the gaps.
test-race: ## Run the short tests and a few whole runs under the race detector, which needs a C compiler
	$(GO_TEST) -race -short -p 3 ./...
	$(GO_TEST) -race -count=1 -run '^TestEveryFaultMeetsRealMembers$$/^(kill|partition|power-loss|defrag|restore)$$|^TestKillsAndPausesRaiseNoAlarm$$' ./internal/endtoend

# It fills the build cache for test-race, and links and runs nothing.
compile-race:
	go list -race -export -test ./... >/dev/null

test-long: ## Run every built-in, variant and guide, every lie on both kinds of cluster, and 50 of each seeded run
	ETCDBENCH_TEST_RUNS=$${ETCDBENCH_TEST_RUNS:-50} go test -count=1 -p 1 -timeout 150m ./internal/endtoend ./internal/cli ./internal/experiment/size

test-stock: ## Test the stock etcd binaries that ETCDBENCH_TEST_ETCD lists, between colons
	@test -n "$$ETCDBENCH_TEST_ETCD" || { echo "Install etcd 3.4 to 3.7 from its releases or a package, and list the binaries in ETCDBENCH_TEST_ETCD."; exit 2; }
	go test -count=1 -timeout 15m -run Stock ./internal/...

test-api: needs-api ## Test with the real API server that ETCDBENCH_TEST_KUBE_APISERVER names
	$(GO_TEST) -count=1 -p 1 -timeout 60m -run '^TestKube' ./internal/endtoend

test-import: needs-api ## Import and diagnose real runs from their audit log, and from the Prometheus in PATH or ETCDBENCH_TEST_PROMETHEUS
	@command -v "$${ETCDBENCH_TEST_PROMETHEUS:-prometheus}" >/dev/null || { echo "Install Prometheus, as with apt-get install --no-install-recommends prometheus, or put its full path in ETCDBENCH_TEST_PROMETHEUS."; exit 2; }
	ETCDBENCH_TEST_PROMETHEUS=$${ETCDBENCH_TEST_PROMETHEUS:-prometheus} $(GO_TEST) -count=1 -timeout 15m -run '^TestImportClosesTheLoop$$' -v ./internal/endtoend

test-kind: ## Test on kind, with Docker or Podman; ETCDBENCH_TEST_KIND_IMAGE may name the node image
	ETCDBENCH_TEST_KIND=1 go test -count=1 -timeout 60m -run '^TestKind' -v ./internal/endtoend

test-loss: ## Compare slow-network's loss with real packet loss; needs root on Linux, ip and /dev/net/tun
	@test "$$(id -u)" = 0 -a -c /dev/net/tun -a -n "$$(command -v ip)" -a -n "$$ETCDBENCH_TEST_ETCD" || { echo "Run this as root on Linux, with /dev/net/tun, iproute2's ip, and a stock etcd binary in ETCDBENCH_TEST_ETCD."; exit 2; }
	ETCDBENCH_TEST_LOSS=1 go test -count=1 -timeout 15m -run '^TestRealLoss' -v ./internal/cluster/local/proxy

fidelity: needs-api ## Compare what each pattern sends to etcd with what that API server does
	$(GO_TEST) -count=1 -timeout 15m -run '^TestFidelity' -v ./internal/fidelity

needs-api:
	@test -x "$$ETCDBENCH_TEST_KUBE_APISERVER" || { echo "Install kube-apiserver, from Kubernetes' releases or conda-forge's kubernetes-server, and put its full path in ETCDBENCH_TEST_KUBE_APISERVER."; exit 2; }

bugs: bin/etcd-3.5.2 bin/etcd-3.5.17 ## Build old releases, and show each known bug there and nowhere after its fix
	ETCDBENCH_TEST_OLD_ETCD=$(CURDIR)/bin go test -count=1 -timeout 30m -run '^TestKnownBugs$$' -v ./internal/endtoend

test-short: ## Run the quick tests that start no etcd
	go test -short ./...

lint: golangci vet-linux vet-macos ## Run golangci-lint, and go vet for Linux and macOS

golangci: $(GOLANGCI_LINT)
	$(GOLANGCI_LINT) run ./...
	cd crosscheck && $(abspath $(GOLANGCI_LINT)) run ./...

vet-linux:
	GOOS=linux go vet ./...
	GOOS=linux go vet -C crosscheck ./...

# vet has every dependency compiled, but reads only its types.
vet-macos:
	GOOS=darwin GOARCH=arm64 go vet -gcflags='all=-N -l -dwarf=false' ./...

bench: ## Run the benchmarks, one at a time; BENCHMARK=PATH pairs them with etcd's own tool
	ETCDBENCH_TEST_BENCHMARK=$(abspath $(BENCHMARK)) go test -p 1 -run '^$$' -bench . -timeout 60m ./...

crosscheck: ## Compare the checker with etcd's validator: verdicts, then speed
	go test -C crosscheck -count=1 -v .
	go test -C crosscheck -run '^$$' -bench . -benchtime 5x -cpu 1 .

# The linter is built apart, so that its dependencies stay out of go.mod.
bin/golangci-lint-$(GOLANGCI_LINT_VERSION):
	GOBIN=$(CURDIR)/bin go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)
	mv bin/golangci-lint $@

# A release of etcd, unmodified, from its own module and the versions that this asks for.
bin/etcd-%:
	rm -rf $@.src && mkdir -p $@.src
	printf 'package main\n\nimport "os"\nimport "go.etcd.io/etcd/server/v3/etcdmain"\n\nfunc main() { etcdmain.Main(os.Args) }\n' > $@.src/main.go
	cd $@.src && go mod init release && go get go.etcd.io/etcd/server/v3/etcdmain@v$* && go build -o ../$(@F) .
	rm -r $@.src
