version: "2"
linters:
  enable: [errorlint, gocritic, misspell, nilerr, revive, unconvert, unparam]
  settings:
    errcheck:
      # Deferred on files that were only read, and on descriptors already handed to a child.
      exclude-functions: ["(*os.File).Close"]
  exclusions:
    rules:
      # An export's Go name is its C name.
      - { path: capi/, linters: [revive], text: var-naming }
formatters:
  enable: [gofmt]
