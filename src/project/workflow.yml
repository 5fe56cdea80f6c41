name: claimgate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

defaults:
  run:
    shell: bash
    working-directory: PROJECT_FOLDER

jobs:
  gate:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
          lfs: true
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # Install the runtimes as your product does, so that the pull request which upgrades one is gated too.
      - name: Install
        env:
          # This repository variable says where your copy of claimgate's wheel is.
          WHEEL: ${{ vars.CLAIMGATE_WHEEL_URL }}
        run: pip install "${WHEEL:?Set the repository variable CLAIMGATE_WHEEL_URL}" RUNTIME_PACKAGES
      - name: The tree matches the models
        run: claimgate sync --check
      - name: Every claim holds
        run: claimgate run --strict
      - name: Nobody weakened a claim
        if: ${{ !cancelled() && github.event_name == 'pull_request' }}
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: claimgate diff "$BASE" --format md | tee -a "$GITHUB_STEP_SUMMARY"
