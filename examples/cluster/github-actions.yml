# A sharded gate for GitHub Actions. Copy it to .github/workflows/, and set the variables below.
name: support claims

on:
  pull_request:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

env:
  TREE: bundles
  PLUGIN: onednn
  ENGINE: ONEDNN_ENGINE
  # Hosted runners differ in their CPUs, and the shards of one run must share an arch.
  ONEDNN_MAX_CPU_ISA: AVX2
  # The repository variable CLAIMGATE_DEB_URL says where your copy of the package is.
  INSTALL: >-
    curl --fail --silent --show-error --location --output "$RUNNER_TEMP/claimgate.deb" "$DEB_URL" &&
    sudo apt-get update -qq && sudo apt-get install -y "$RUNNER_TEMP/claimgate.deb"
  DEB_URL: ${{ vars.CLAIMGATE_DEB_URL }}

defaults:
  run:
    shell: bash

jobs:
  shard:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - name: Install claimgate
        run: bash -c "$INSTALL"
      - name: Run this shard
        env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: >-
          claimgate run "$TREE" --test-article "$PLUGIN" --require-engine "$ENGINE"
          --shard "$SHARD/$SHARDS" --results "shard-$SHARD.jsonl"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.shard }}
          path: shard-*.jsonl

  # Make this the required check. It runs even when a shard failed, since a skipped check counts as passed.
  merge:
    needs: shard
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - name: Install claimgate
        run: bash -c "$INSTALL"
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*
          merge-multiple: true
      - name: Merge
        run: >-
          claimgate merge shard-*.jsonl --tree "$TREE" --require-engine "$ENGINE"
          --gtest_output=xml:report/junit.xml --emit-support-observations=report/observations.jsonl
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report/

  contract:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - name: Install claimgate
        run: bash -c "$INSTALL"
      - run: claimgate lint "$TREE"
      - name: Fail if the contract got weaker
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: claimgate diff "$BASE" "$TREE" --format md | tee -a "$GITHUB_STEP_SUMMARY"

  # Proposes new claims in an issue, with the patch attached to the run. It cannot commit: it has no
  # permission to write contents.
  harvest:
    needs: merge
    if: ${{ !cancelled() && github.event_name == 'schedule' }}
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v4
      - name: Install claimgate
        run: bash -c "$INSTALL"
      - uses: actions/download-artifact@v4
        with:
          name: report
      - name: Harvest
        run: claimgate harvest "$TREE" observations.jsonl >claims.patch 2> >(tee coverage.txt >&2)
      - uses: actions/upload-artifact@v4
        with:
          name: proposed-claims
          path: claims.patch
      - name: Open or update the proposal
        env:
          GH_TOKEN: ${{ github.token }}
          TITLE: Proposed support claims
        run: |
          [[ -s claims.patch ]] || exit 0
          {
            echo "The nightly run saw support that is not claimed. To review it:"
            echo
            echo "    gh run download $GITHUB_RUN_ID --name proposed-claims && git apply claims.patch"
            echo
            sed -n '1,200s/^/    /p' coverage.txt
          } >proposal.md
          open=$(gh issue list --search "\"$TITLE\" in:title" --json number --jq '.[0].number // empty')
          if [[ -n $open ]]; then
            gh issue edit "$open" --body-file proposal.md
          else
            gh issue create --title "$TITLE" --body-file proposal.md
          fi
