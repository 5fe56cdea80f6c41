name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  packages:
    runs-on: ubuntu-24.04
    # Privileged, since Wine gets a network namespace.
    container:
      image: debian:12
      options: --privileged
    steps:
      - run: apt-get update -qq && apt-get install -y -qq git ca-certificates curl bzip2
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - name: The Debian package, the tarball and the wheel
        run: scripts/test-packages
      - name: The Windows zip
        run: scripts/test-windows
      - name: Check that the tag is the version
        run: build/release/bin/claimgate --version | grep -F "claimgate ${GITHUB_REF_NAME#v} "
      - name: Gather the packages
        shell: bash
        run: mkdir dist && cp build/release/packages/*.{deb,tar.gz} build/windows/*.zip dist/
      - uses: actions/upload-artifact@v7
        with:
          name: packages
          path: dist/
          if-no-files-found: error

  wheels:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v7
      - uses: mamba-org/setup-micromamba@v3
      - name: Collect Debian's headers and static libraries
        run: >
          docker run --rm -v "$PWD:/project" -v "$(command -v micromamba):/usr/local/bin/micromamba" debian:12
          sh -c 'apt-get update -qq && apt-get install -y -qq ca-certificates && /project/scripts/collect-dependencies'
      - run: pipx run 'cibuildwheel==3.*' --output-dir dist
      - uses: actions/upload-artifact@v7
        with:
          name: wheel-${{ matrix.runner }}
          path: dist/
          if-no-files-found: error

  publish:
    needs: [packages, wheels]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum claimgate* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --generate-notes claimgate* SHA256SUMS
