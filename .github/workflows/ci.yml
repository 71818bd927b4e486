name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

# Two pushes to main must not publish at once. A pull request's older run is of no use.
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24]
    runs-on: ubuntu-24.04
    # .ci/run installs Debian's packages, and formatting depends on their version of clang-format.
    container:
      image: node:${{ matrix.node }}-bookworm
      # Open MPI and Chromium need more shared memory than the default, and the tests expect orphans to be reaped.
      options: --init --shm-size 2g
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - name: Trust the checkout, which belongs to the runner's user
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/offramp-ci/torch
          key: torch-${{ hashFiles('tools/python/requirements.txt') }}
      - run: .ci/run
        env:
          # The runner has no GPU, and this index's build comes without CUDA's gigabytes of libraries.
          PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

  prebuild:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A prebuild needs a glibc as new as its builder's, so these are the older images.
          - { target: linux-x64, runner: ubuntu-22.04, compiler: g++ }
          - { target: linux-arm64, runner: ubuntu-22.04-arm, compiler: g++ }
          - { target: darwin-arm64, runner: macos-15, compiler: clang++ }
          - { target: win32-x64, runner: windows-2025, compiler: clang++ }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: pnpm/action-setup@v4
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: pnpm install --frozen-lockfile
      - run: pnpm --filter @offramp/kernels build
      - run: node packages/kernels/dist/native/prebuild.js --ship
        env:
          CXX: ${{ matrix.compiler }}
      - name: Test the prebuild, with no compiler to fall back on
        run: |
          rm -rf packages/kernels/build
          pnpm exec vitest run kernels/test/op-table kernels/test/decoding
        env:
          CXX: no-compiler
      - uses: actions/upload-artifact@v4
        with:
          name: prebuild-${{ matrix.target }}
          path: packages/kernels/prebuilds/*.node
          if-no-files-found: error

  release:
    if: github.event_name == 'push'
    needs: [test, prebuild]
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          # Changesets looks up the commit that added each one.
          fetch-depth: 0
      - uses: pnpm/action-setup@v4
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: actions/download-artifact@v5
        with:
          pattern: prebuild-*
          path: packages/kernels/prebuilds
          merge-multiple: true
      - run: pnpm bootstrap
      - run: pnpm release:check
      - name: Propose the next version, or publish one that has been merged
        uses: changesets/action@v1
        with:
          version: pnpm changeset version
          publish: pnpm changeset publish
          title: Release the next version
          commit: Release the next version
        env:
          GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
