version: "2"
run:
  build-tags: [e2e, guest]
linters:
  enable: [bodyclose, errorlint, gocritic, misspell, modernize, nilerr, unconvert, unparam]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
