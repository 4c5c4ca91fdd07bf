version: "2"
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - ginkgolinter
    - gocritic
    - gosec
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - depguard
  settings:
    depguard:
      rules:
        pure:
          files:
            - "**/api/v1/*.go"
            - "**/drift/*.go"
            - "**/guard/rules/*.go"
            - "**/internal/engine/*.go"
            - "**/internal/intercept/*.go"
            - "**/internal/memory/*.go"
            - "**/internal/workload/*.go"
          # An allow list, so that no client gets in through another of our packages either.
          list-mode: strict
          allow:
            - $gostd
            - k8s.io/api/
            - k8s.io/apimachinery/
            - k8s.io/utils/
            - github.com/google/cel-go/
            - github.com/onsi/gomega
            - github.com/evanphx/json-patch/v5
            - pgregory.net/rapid
            - driftguard.io/driftguard/api/v1
            - driftguard.io/driftguard/drift
            - driftguard.io/driftguard/guard/rules
            - driftguard.io/driftguard/internal/memory
            - driftguard.io/driftguard/internal/workload
        sources:
          files: [$all, "!**/internal/sources/*.go", "!**/webhook/deprecated.go", "!**/test/**"]
          deny:
            - {pkg: driftguard.io/driftguard/internal/testudo, desc: a source is known only as a fleet.Source}
        guard:
          files: ["**/guard/*.go"]
          deny:
            - {pkg: driftguard.io/driftguard/internal/operation, desc: the two meet only in statuses}
        operation:
          files: ["**/internal/operation/*.go"]
          deny:
            - {pkg: driftguard.io/driftguard/guard$, desc: the two meet only in statuses}
  exclusions:
    presets: [std-error-handling]
    rules:
      # Test code starts programs and reads files that it names itself, and seeds its own randomness.
      - {path: '(^test/|_test\.go$)', linters: [gosec]}
      # Ginkgo and Gomega are made to be dot-imported.
      - {path: '(^test/|_test\.go$)', text: 'dot.imports'}
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [driftguard.io/driftguard]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
