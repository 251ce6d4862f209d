name: Release
on:
  push: {tags: ["v*"]}
permissions: {contents: read}
jobs:
  package:
    strategy:
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults: {run: {shell: bash}}
    steps:
      - uses: actions/checkout@v5
      - run: cargo test --locked --workspace
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
        with: {micromamba-binary-path: /usr/local/bin/micromamba, init-shell: none}
      - run: DOCS_REPOSITORY=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME scripts/package
      - if: runner.os == 'Linux'
        run: scripts/image target/*/release/ashore
      - uses: actions/upload-artifact@v4
        with: {name: "${{ matrix.os }}", path: dist/}
  publish:
    needs: package
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions: {contents: write}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/download-artifact@v5
        with: {merge-multiple: true}
      - run: sed -i "s|^PUBLISHED=|&$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases|" install.sh
      - run: sha256sum ashore* install.sh >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --generate-notes ashore* install.sh SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
