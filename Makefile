IMAGE ?= localhost/throttle-trace:dev
# Debian kernel series, oldest first.
KERNELS ?= 5.10 6.1 6.12 6.18 7.3
VERSION ?= 0.0.0-dev
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
GENERATED := */*/bpf_bpfel.* deploy/*.yaml deploy/chart/files/dashboards/* docs/*-reference.md
LINT_VERSION := v2.15.0

export CGO_ENABLED := 0
# On every go command, so that they share one build cache.
export GOFLAGS += -trimpath
# Property tests draw the same cases each time. Give another seed to explore.
export RAPID_SEED ?= 1
ifneq ($(shell id -u),0)
SUDO := sudo
AS_ROOT := -exec 'sudo env "PATH=$(PATH)"'
endif
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/throttle-trace/tools
LINT := $(TOOLS)/$(LINT_VERSION)/golangci-lint
# Timing checks need quiet cores, so one package runs at a time.
E2E := go test -tags e2e -count 1 -p 1 -v -timeout 80m $(AS_ROOT)

.NOTPARALLEL:
.PHONY: build demo image dist generate lint quick test test-all test-host test-guests test-soak test-cluster test-arm64 fuzz bench bench-predict

build:
	go build -ldflags '-s -w' -o bin/throttle-trace ./cmd/throttle-trace

demo: build
	@$(SUDO) bin/throttle-trace demo

image: build
	scripts/image bin/throttle-trace $(IMAGE) dist/throttle-trace-image.tar

dist:
	scripts/dist $(VERSION) dist $(PLATFORMS)

generate:
	@scripts/need clang-19 llvm-19 libbpf-dev
	go generate ./...
	scripts/manifests
	go test ./cmd/throttle-trace -run Reference -update

$(LINT):
	GOBIN=$(@D) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

lint: $(LINT)
	@before=$$(cat $(GENERATED) | cksum) && $(MAKE) -s generate && \
		{ [ "$$before" = "$$(cat $(GENERATED) | cksum)" ] || { echo 'generated files were out of date: commit the new ones'; exit 1; }; }
	go vet -tags e2e,guest ./...
	$(LINT) run
	cd bench && go vet -tags e2e ./... && $(LINT) run

# The edit loop: needs no root, and takes seconds.
quick:
	go test ./...

test: KERNELS := $(firstword $(KERNELS)) $(lastword $(KERNELS))
test: CONTAINERDS := sid
test: LESSER :=
test: LONG :=
test: FULL := false
test test-all: lint quick test-host test-guests test-soak test-cluster
test-all: test-arm64

test-host:
	$(E2E) ./pkg/probe ./test/kernel ./test/install ./test/deploy ./test/views

# The series that also run with PSI off, and with cgroup v1 where they have it.
LESSER ?= $(KERNELS)
test-guests:
	$(E2E) ./test/guest -run Kernels -args -kernels '$(KERNELS)' -lesser '$(LESSER)' -only '$(ONLY)'

FULL ?= true
test-soak:
	$(E2E) ./test/guest -run Soak -args -full-soak=$(FULL)

# Debian suites: sid has containerd 2, and trixie has 1.7.
CONTAINERDS ?= sid trixie
# A pattern for the long steps.
LONG ?= .
test-cluster:
	$(E2E) ./test/cluster -args -containerd '$(CONTAINERDS)' -long '$(LONG)'

test-arm64:
	$(E2E) ./test/arm64

# Takes 50 minutes. ARRIVALS is a CSV file of real arrival times; without one they are synthetic.
bench-predict: build
	@scripts/need nodejs
	go build -C bench -o ../bin/ ./predict ./serve
	$(SUDO) bin/predict -runs dist/runs -arrivals '$(ARRIVALS)' $(FLAGS)

# Takes 50 minutes. ONLY=Beside/250-active FLAGS=-length=1m takes less.
bench: build
	go build -o bin/ ./test/job
	go build -C bench -ldflags '-s -w' -o ../bin/ ./cadvisor ./storms
	go test -C bench -c -tags e2e -o ../bin/cost.test ./cost
	$(SUDO) bin/cost.test -test.run '^$$' -test.bench '$(or $(ONLY),.)' -test.benchtime 1x -test.timeout 0 $(FLAGS)
	$(E2E) -run '^$$' -bench '$(or $(ONLY),.)' -benchmem ./pkg/... ./test/views

FUZZ_TIME ?= 300000x
fuzz:
	@grep -r --include '*_test.go' -o 'func Fuzz\w*' pkg | while IFS=': ' read -r file _ target; do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$target$$" -fuzztime $(FUZZ_TIME) || exit 1; done
