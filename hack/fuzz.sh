#!/bin/bash
# Runs each fuzz target whose name matches, for a time such as 30s or a number of inputs such as 1000000x.
# An input that fails is left in its package's testdata/fuzz, where `go test` runs it. WORKERS limits the processes.
set -euo pipefail

duration=${1:-30s} pattern=${2:-.}
cd "$(dirname "$0")/.."
module=$(go list -m)
cache=$(go env GOCACHE)/fuzz/$module
program=$(mktemp)
trap 'rm -f "$program"' EXIT

status=0
for package in $(grep -rl --include '*_test.go' '^func Fuzz' . | xargs -n 1 dirname | sort -u); do
	targets=$(grep -ho '^func Fuzz[[:alnum:]]*' "$package"/*_test.go | cut -d ' ' -f 2 | grep -E "$pattern") || continue
	# `go test -fuzz` would also instrument every library, and run far fewer inputs.
	go test -c -gcflags "$module/...=-d=libfuzzer" -o "$program" "$package"
	for target in $targets; do
		echo "== $package $target"
		(cd "$package" && "$program" -test.run '^$' -test.fuzz "^$target\$" -test.fuzztime "$duration" -test.fuzzminimizetime 50x \
			-test.fuzzcachedir "$cache/$package" ${WORKERS:+-test.parallel "$WORKERS"}) || status=1
	done
done
exit "$status"
