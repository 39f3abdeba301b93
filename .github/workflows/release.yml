name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-22.04, target: x86_64-unknown-linux-gnu}
          - {runner: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 install --locked --path . --root built
      - name: Try it, and pack it with its completions
        env:
          NAME: callboard-${{ github.ref_name }}-${{ matrix.target }}
        run: |
          test "$(built/bin/callboard --version)" = "callboard ${GITHUB_REF_NAME#v}"
          built/bin/callboard check company
          mkdir -p "$NAME/completions"
          cp built/bin/callboard README.md CHANGELOG.md LICENSE "$NAME"
          for shell in bash fish zsh; do built/bin/callboard completions "$shell" >"$NAME/completions/callboard.$shell"; done
          tar czf "$NAME.tar.gz" "$NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: "*.tar.gz"

  publish:
    needs: build
    runs-on: ubuntu-22.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {merge-multiple: true}
      - env:
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum -- *.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag --notes "See CHANGELOG.md." -- *.tar.gz SHA256SUMS
