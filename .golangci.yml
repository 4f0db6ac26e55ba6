version: "2"
run:
  build-tags: [lab, bench]
  allow-parallel-runners: true
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, errorlint, gocyclo, misspell, nolintlint, revive, unconvert]
  settings:
    gocyclo:
      min-complexity: 22
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
