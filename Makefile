KUBERNETES ?= 1.34
SOURCE := driftguard
CONTROLLERS := stand-in
ENFORCEMENT :=
RELEASE := 06aca97
OLDEST := 1.30
TOOL := go tool -modfile=$(CURDIR)/tools/go.mod
LINT := go tool -modfile=$(CURDIR)/tools/lint/go.mod golangci-lint
# Exports the folder of the Kubernetes binaries, and fetches them if need be.
ASSETS = KUBEBUILDER_ASSETS="$$(test/assets.sh $(KUBERNETES))" && export KUBEBUILDER_ASSETS &&

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
IMAGE ?= driftguard:dev
ARCH ?= $(shell go env GOARCH)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
DIST ?= dist

# The chart renders copies of these, so it cannot drift from config/.
CHART_FILES = crd/driftguard.io_*.yaml \
	rbac/role.yaml rbac/account.yaml rbac/users.yaml rbac/local/bindings.yaml member/roles.yaml \
	certmanager/certificates.yaml manager/manager.yaml exposed/service.yaml uninstall/rbac.yaml uninstall/job.yaml \
	webhook/manifests.yaml webhook/conditions.yaml webhook/service/service.yaml \
	testudo/rbac.yaml testudo/webhook.yaml monitoring/servicemonitor.yaml monitoring/rules.yaml monitoring/dashboard.json

.PHONY: help build test test-race test-compat test-faults test-neighbours test-release fuzz bench lint generate chart tidy image dist undeploy demo sandbox-up sandbox-down sandbox-tools

help: ## List the targets
	@awk -F':.*## ' '/^[a-z-]+:.*## / {printf "%-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build the binaries into bin/
	go build -o bin/ ./cmd/...

test: build ## Run the unit, property and end-to-end tests
	go test $$(go list ./... | grep -v /test/)
	@# One sandbox at a time: a starved webhook would miss its one-second deadline.
	$(ASSETS) promtool="$$(test/promtool.sh)" && PATH="$$PATH:$$promtool" OLDER_ASSETS="$${OLDER_ASSETS:-$$(KUBEBUILDER_ASSETS= test/assets.sh $(OLDEST))}" go test -p 1 -count=1 -timeout 20m $$(go list ./test/... | grep -v -e /test/compat -e /test/neighbours)
	$(ASSETS) go -C test/install test -count=1 -timeout 10m .

# Without GORACE, each run of the plugin idles for a second as it exits.
test-race: ## Run them with the race detector, in the binaries too
	GOFLAGS="$$(go env GOFLAGS) -race" GORACE=atexit_sleep_ms=0 $(MAKE) test

test-compat: build ## Check the Go API and stored objects against the last release
	test/compat/api.sh $(RELEASE)
	$(ASSETS) go test -count=1 -timeout 10m ./test/compat

test-faults: build ## Run every fault on the oldest and the newest Kubernetes, under both forms of enforcement; requests go to dist/
	@mkdir -p $(DIST)
	for version in $(OLDEST) $(KUBERNETES); do for form in $(or $(ENFORCEMENT),Webhook Policy); do rm -f $(DIST)/faults-$$version-$$form.jsonl && \
		KUBEBUILDER_ASSETS="$$(KUBEBUILDER_ASSETS= test/assets.sh $$version)" ENFORCEMENT=$$form FAULTS=all FAULTS_RECORD=$(abspath $(DIST))/faults-$$version-$$form.jsonl \
		go test -count=1 -timeout 30m ./test/faults -v -ginkgo.v || exit; done; done

test-neighbours: build ## Run beside the real Argo Rollouts and KEDA, which NEIGHBOUR_BIN holds
	$(ASSETS) go test -count=1 -timeout 20m ./test/neighbours -v -ginkgo.v

fuzz: ## Fuzz the admission handlers for five minutes
	go test ./webhook -run '^$$' -fuzz FuzzAdmission -fuzztime 5m

bench: build ## Measure latency, requests and memory against their baselines, on Linux
	$(ASSETS) BENCH=1 go test -count=1 -timeout 40m ./test/bench -v -ginkgo.v

test-release: ## Test the image, the archives and go install; slow, for the static builds
	$(ASSETS) go -C test/install test -count=1 -timeout 30m ./release

lint: ## Run go vet and golangci-lint
	go vet ./...
	$(LINT) run ./...
	for module in test/install tools tools/image; do (cd $$module && go vet ./... && $(LINT) run ./...) || exit; done

generate: ## Write the deep copies, CRDs, RBAC, webhook manifest, chart files and API reference
	$(TOOL) controller-gen object crd webhook rbac:roleName=driftguard \
		paths='{./api/...,./cmd/...,./guard/...,./internal/...,./webhook/...}' output:crd:dir=config/crd
	go run ./config/member/generate
	go -C tools run ./apidoc $(CURDIR)/config/crd/driftguard.io_*.yaml >docs/api.md
	@$(MAKE) --no-print-directory chart

chart:
	@rm -rf charts/driftguard/files
	@cd config && for file in $(CHART_FILES); do \
		copy=../charts/driftguard/files/$$file && mkdir -p $$(dirname $$copy) && cp $$file $$copy || exit; done

tidy: ## Tidy go.mod, and bring test/install's in line with it
	go mod tidy
	test/install/pin.sh

# static/OS/ARCH builds the plugin, and for Linux the manager too.
static/%:
	CGO_ENABLED=0 GOOS=$(*D) GOARCH=$(*F) go build -trimpath \
		-ldflags '-s -w -X driftguard.io/driftguard/internal/version.stamp=$(VERSION)' \
		-o $(DIST)/build/$*/ ./cmd/kubectl-driftguard $(if $(filter linux,$(*D)),./cmd/driftguard)

image: static/linux/$(ARCH) ## Write the manager's image, named IMAGE, to dist/image.tar
	go -C tools/image run . -tag $(IMAGE) -version $(VERSION) \
		-binary $(abspath $(DIST))/build/linux/$(ARCH)/driftguard -out $(abspath $(DIST))/image.tar

dist: $(addprefix static/,$(PLATFORMS)) ## Write archives for PLATFORMS, and their checksums, to dist/
	tools/dist.sh $(DIST)/build $(DIST) $(VERSION) $(PLATFORMS)

undeploy: ## Uninstall a kustomize install from the current context, members first
	config/uninstall/undeploy.sh

sandbox-tools: build
	@go build -o bin/ ./test/cmd/sandbox
	@$(ASSETS) ln -sf "$$KUBEBUILDER_ASSETS/kubectl" bin/kubectl

demo: sandbox-tools ## Play a drift and its recovery on real API servers
	@$(ASSETS) test/demo.sh

sandbox-up: sandbox-tools ## Start a hub, east and west with no instance, in the background; SOURCE=testudo, CONTROLLERS=real, ENFORCEMENT=Policy
	@$(ASSETS) SOURCE=$(SOURCE) CONTROLLERS=$(CONTROLLERS) ENFORCEMENT=$(ENFORCEMENT) bin/sandbox up .sandbox

sandbox-down: ## Stop them
	@if [ -x bin/sandbox ]; then bin/sandbox down .sandbox; else go run ./test/cmd/sandbox down .sandbox; fi
