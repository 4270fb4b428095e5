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
        # Set both variables in the repository's settings, where a pull request cannot change them.
        env:
          SOURCE: ${{ vars.SALTERN_GIT_URL }}
          REVISION: ${{ vars.SALTERN_REVISION }}
        run: cd / && cargo install --locked --git "$SOURCE" --rev "$REVISION" saltern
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
