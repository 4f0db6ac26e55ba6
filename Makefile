# `make test` and `make demo` install what they need. See docs/development.md.
TOOLS := $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/bareboot-dev/tools
export PATH := $(PATH):$(TOOLS)/bin:/usr/sbin
export CGO_ENABLED := 0
export BAREBOOT_TEST_PROGRAMS := required

# Only the lab runs as root.
AS_ROOT := $(if $(filter 0,$(shell id -u)),env,sudo env) "PATH=$(PATH)"
LAB_TEST := cd hack/lab && $(AS_ROOT) "LAB_BAREBOOT=$(abspath $(BAREBOOT))" ../../bin/lab.test -test.v -test.parallel 2

.PHONY: build test cover fuzz lab-test demo screenshot bench lint dist docs demo-programs lab-programs tools lab-tools

build:
	go build -trimpath -o bin/bareboot ./cmd/bareboot

test: tools lab-programs
	go test -timeout 20m ./...
	$(LAB_TEST) -test.timeout 20m -test.run '^TestQuick'

# Prints the share of the product's statements that the tests run, in their own processes or in bareboot's.
# It needs only Go, and uses the external programs that are installed.
PRODUCT := ./agent/... ./cmd/... ./data/... ./internal/... ./iso/... ./pkg/...
cover: export BAREBOOT_TEST_PROGRAMS :=
cover:
	mkdir -p bin
	go test -timeout 30m -coverprofile bin/cover.out \
		-coverpkg "$$(go list $(PRODUCT) | grep -v /internal/testutil/ | paste -s -d , -)" $(or $(PACKAGES),./...)
	go tool cover -func bin/cover.out | tail -n 1

fuzz:
	hack/fuzz.sh '$(TIME)' '$(RUN)'

lab-test: tools lab-programs
	$(LAB_TEST) -test.timeout 3h -test.run '$(or $(RUN),.)'

demo: demo-programs
	@$(AS_ROOT) bin/demo $(DEMO)

screenshot: tools demo-programs
	$(AS_ROOT) hack/screenshot.sh

bench: tools build
	go test -tags bench -count 1 -timeout 1h -run '^$$' -bench '$(or $(RUN),.)' -benchtime 1x ./hack/bench

lint: tools
	golangci-lint run ./...
	git ls-files -z | xargs -0 grep -lIZE '^(#!/.*/(ba)?sh|# shellcheck shell=)' | xargs -0 shellcheck
	actionlint
	go vet -tags lab,bench ./...

dist:
	hack/dist.sh

docs:
	go test ./cmd/bareboot -run TestCommandReference -update

demo-programs: lab-tools build
	go build -ldflags='-s -w' -o bin/ ./hack/lab/standin ./hack/lab/demo

lab-programs: build
	go build -ldflags='-s -w' -o bin/ ./hack/lab/standin
	go test -c -tags lab -o bin/lab.test ./hack/lab

tools: lab-tools
	hack/setup.sh validators $(TOOLS)

lab-tools:
	hack/setup.sh lab
