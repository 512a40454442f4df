name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  # Pinned, since each new clippy has new warnings, and a warning fails the run.
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  windows:
    runs-on: windows-2025
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [x86_64-pc-windows-msvc, i686-pc-windows-msvc]
    env:
      CARGO_BUILD_TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install ${{ env.RUSTUP_TOOLCHAIN }} --profile minimal -c clippy --target ${{ matrix.target }}
      - run: cargo test --locked --no-fail-fast --all-features
      - run: cargo test --locked --no-fail-fast
        if: ${{ !cancelled() }}
      - run: cargo clippy --locked --all-features --all-targets -- -D warnings
        if: ${{ !cancelled() }}
      - run: cargo bench --locked --all-features --no-run

  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install ${{ env.RUSTUP_TOOLCHAIN }} --profile minimal -c clippy
      - run: cargo test --locked --no-fail-fast --all-features
      - run: cargo clippy --locked --all-features --all-targets -- -D warnings
        if: ${{ !cancelled() }}

  freebsd:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: vmactions/freebsd-vm@v1
        with:
          release: "15.1"
          usesh: true
          copyback: false
          prepare: pkg install -y rust
          run: cargo test --locked --no-fail-fast --all-features

  linux-and-wine:
    runs-on: ubuntu-24.04
    # Debian 12, which has Wine 8.0. Docker's default filter would refuse `setarch -R`.
    container:
      image: rust:1.95.0-bookworm
      options: --init --security-opt seccomp=unconfined --ulimit nofile=524288:524288
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test

  oldest-rust:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.85.0 --profile minimal --target x86_64-pc-windows-msvc
      - run: cargo +1.85.0 check --locked --all-features
      - run: cargo +1.85.0 check --locked --all-features --target x86_64-pc-windows-msvc
      # Its std cannot start a thread from an exit hook.
      - run: cargo +1.85.0 build --locked --features tokio --example test_writer
      - run: test "$(target/debug/examples/test_writer write=1048576 | (sleep 1; wc -c))" = 1048576

  oldest-dependencies:
    runs-on: ${{ matrix.system }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, macos-15, windows-2025]
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install ${{ env.RUSTUP_TOOLCHAIN }} --profile minimal
      - run: cargo update -Zdirect-minimal-versions
        env:
          RUSTC_BOOTSTRAP: 1
      - run: cargo test --locked --no-fail-fast --all-features
