name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    # .ci/run unpacks Debian's prometheus package. The init process reaps the sandbox's orphaned processes.
    container:
      image: golang:1.26-bookworm
      options: --init
    # With an empty cache, the job also compiles the control plane and the linter.
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
      - name: Trust the checkout, which another user ID owns
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      # ~/.cache holds Go's build cache, the control plane's programs and the linter.
      - uses: actions/cache@0057852bfaa89a56745cba8c7296529d2fc39830 # v4.3.0
        with:
          path: |
            /go/pkg/mod
            ~/.cache
          key: go-${{ runner.arch }}-${{ hashFiles('**/go.sum', 'Makefile') }}
          restore-keys: go-${{ runner.arch }}-
      - run: .ci/run
