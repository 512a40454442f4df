name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  windows:
    runs-on: windows-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        target: [x86_64-pc-windows-msvc, i686-pc-windows-msvc]
    env:
      CARGO_BUILD_TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup target add ${{ matrix.target }}
      - run: cargo clippy --locked --all-features --all-targets -- -D warnings
      - run: cargo test --locked
      - run: cargo test --locked --all-features
      - run: cargo bench --locked --all-features --no-run

  macos:
    runs-on: macos-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: cargo clippy --locked --all-features --lib --examples --tests -- -D warnings
      - run: cargo test --locked --all-features

  linux-and-wine:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: scripts/test

  oldest-rust:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.85.0 --profile minimal --target x86_64-pc-windows-msvc
      - run: cargo +1.85.0 check --locked --all-features
      - run: cargo +1.85.0 check --locked --all-features --target x86_64-pc-windows-msvc
