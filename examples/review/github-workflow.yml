# Copy to .github/workflows/saltern.yml. It needs no secret and no route to any host.
name: saltern
on: pull_request

permissions:
  contents: read

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          submodules: true
          persist-credentials: false
      - name: Install saltern
        # The archive that packaging/archive has built, wherever you keep it. Set both variables in
        # the repository's settings, where a pull request cannot change them.
        env:
          URL: ${{ vars.SALTERN_ARCHIVE_URL }}
          SHA256: ${{ vars.SALTERN_ARCHIVE_SHA256 }}
        run: |
          mkdir "$RUNNER_TEMP/saltern" && cd "$RUNNER_TEMP/saltern"
          curl --fail --silent --show-error --location --output archive.tar.gz "$URL"
          echo "$SHA256  archive.tar.gz" | sha256sum --check
          tar --extract --strip-components 1 --file archive.tar.gz
          pwd >> "$GITHUB_PATH"
      - name: Check
        run: saltern check --format github
      - name: What changes on each host
        if: ${{ !cancelled() }}
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: saltern diff "$BASE" --format markdown >> "$GITHUB_STEP_SUMMARY"
      - name: Test
        if: ${{ !cancelled() && hashFiles('tests/**/*.test.yaml') != '' }}
        run: saltern test --coverage
