name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    container:
      # .ci/run installs Debian's packages, and Ubuntu has its browsers only as snaps.
      image: debian:bookworm
      # The tests make namespaces and mounts, use ptrace, and leave orphans for process 1 to reap.
      options: --privileged --init --shm-size 2g
    steps:
      - name: Install what the other steps need
        run: |
          apt-get update -q
          apt-get install -qy --no-install-recommends bzip2 ca-certificates curl git libc6-dev make
          git config --system --add safe.directory '*'
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: dtolnay/rust-toolchain@master
        with:
          # A fixed version, because each new clippy brings new warnings.
          toolchain: "1.95"
          components: clippy, rustfmt
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run

  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          command: check advisories
