#!/bin/bash
# Builds the release in dist/. The same commit and Go version give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."

max_bytes=$((30 << 20))

rm -rf dist
mkdir dist
for platform in linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64; do
	binary=dist/bareboot-$platform
	[[ $platform != windows-* ]] || binary+=.exe
	CGO_ENABLED=0 GOFLAGS='' GOAMD64=v1 GOARM64=v8.0 GOOS=${platform%-*} GOARCH=${platform#*-} \
		go build -trimpath -buildvcs=true -ldflags='-s -w' -o "$binary" ./cmd/bareboot
	if (($(wc -c <"$binary") > max_bytes)); then
		echo "$binary is over $max_bytes bytes" >&2
		exit 1
	fi
done
for pair in bash:bareboot.bash zsh:_bareboot fish:bareboot.fish powershell:bareboot.ps1; do
	go run -trimpath ./cmd/bareboot completion "${pair%:*}" >"dist/${pair#*:}"
done
mkdir dist/man1
go test -count 1 ./cmd/bareboot -run '^TestManPages$' -man "$PWD/dist/man1"
tar -C dist --sort=name --mtime="@$(git log -1 --format=%ct)" --owner=0 --group=0 --numeric-owner --mode=a+rX,go-w -c man1 |
	gzip -n >dist/bareboot-man.tar.gz
rm -r dist/man1
(cd dist && LC_ALL=C && sums=$(sha256sum -- *) && echo "$sums" >SHA256SUMS)
ls -l dist
