version: "2"
run:
  build-tags: [lab, bench]
  allow-parallel-runners: true
  timeout: 15m
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocyclo, lll, misspell, nolintlint, revive, unconvert]
  settings:
    gocyclo:
      min-complexity: 22
    lll:
      line-length: 140
      tab-width: 4
    # The layers of docs/architecture.md: each imports only from itself and those below.
    depguard:
      rules:
        product:
          list-mode: lax
          files: ["!$test", "!${base-path}/hack/**", "!${base-path}/internal/testutil/**"]
          deny: [{pkg: github.com/bareboot/bareboot/internal/testutil, desc: fakes are for tests and the lab}]
        internal:
          list-mode: lax
          files: ["${base-path}/internal/**", "!$test"]
          deny: [{pkg: github.com/bareboot/bareboot/agent, desc: the workflows are below it}]
        rollout:
          list-mode: lax
          files: ["${base-path}/internal/rollout/**", "!$test"]
          deny:
            - {pkg: github.com/bareboot/bareboot/internal/workflow, desc: a higher layer}
        server:
          list-mode: lax
          files: ["${base-path}/internal/server/**", "!$test"]
          deny:
            - {pkg: github.com/bareboot/bareboot/internal/workflow, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/rollout, desc: a higher layer}
        media:
          list-mode: lax
          files: ["${base-path}/internal/media/**", "!$test"]
          deny:
            - {pkg: github.com/bareboot/bareboot/internal/workflow, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/rollout, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/server, desc: a higher layer}
        render:
          list-mode: lax
          files: ["${base-path}/internal/render/**", "!$test"]
          deny:
            - {pkg: github.com/bareboot/bareboot/internal/workflow, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/rollout, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/server, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/media, desc: a higher layer}
        site:
          list-mode: lax
          files: ["${base-path}/internal/site/**", "!$test"]
          deny:
            - {pkg: github.com/bareboot/bareboot/internal/workflow, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/rollout, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/server, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/media, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/render, desc: a higher layer}
        client:
          list-mode: lax
          files: ["${base-path}/internal/client/**", "!$test"]
          deny:
            - {pkg: github.com/bareboot/bareboot/internal/workflow, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/rollout, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/server, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/media, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/render, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/site, desc: a higher layer}
        store:
          list-mode: lax
          files: ["${base-path}/internal/store/**", "!$test"]
          deny:
            - {pkg: github.com/bareboot/bareboot/internal/workflow, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/rollout, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/server, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/media, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/render, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/site, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/client, desc: a higher layer}
        formats:
          list-mode: lax
          files: ["${base-path}/pkg/**", "${base-path}/iso/**", "${base-path}/internal/format/**", "${base-path}/internal/util/**", "!$test"]
          deny:
            - {pkg: github.com/bareboot/bareboot/agent, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/workflow, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/rollout, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/server, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/media, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/render, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/site, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/client, desc: a higher layer}
            - {pkg: github.com/bareboot/bareboot/internal/store, desc: a higher layer}
        leaves:
          list-mode: lax
          # initrdnet reads pkg/nmstate's model, for pkg/config and the renderers.
          files: ["${base-path}/internal/format/**", "${base-path}/internal/util/**", "!**/initrdnet/**", "!$test"]
          deny:
            - {pkg: github.com/bareboot/bareboot/pkg, desc: it imports these}
            - {pkg: github.com/bareboot/bareboot/iso, desc: it imports these}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {path: _test\.go, linters: [lll]}
      # What is deprecated for other programs is still bareboot's own plumbing.
      - {linters: [staticcheck], text: "SA1019: .*(NoCluster|SingleNode|Conflicts|GivenRelease|InstallConfigUnreadable|CopyBase|Patch)"}
formatters:
  enable: [gofmt]
