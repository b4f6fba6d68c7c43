# Copy to .github/workflows/sync-tests.yaml, and set the repository variables KUBESYNC_GIT and KUBESYNC_REV
# to where kubesync's source is and to the commit to use.
name: Sync tests

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    steps:
      - id: cache
        uses: actions/cache@v4
        with:
          path: tools
          key: kubesync-${{ runner.os }}-${{ runner.arch }}-${{ vars.KUBESYNC_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        env:
          GIT: ${{ vars.KUBESYNC_GIT }}
          REV: ${{ vars.KUBESYNC_REV }}
        run: cargo install --locked --root tools --git "$GIT" --rev "$REV" kubesync terraform-provider-kubesync
      - uses: actions/upload-artifact@v4
        with:
          name: tools
          path: tools/bin

  kind:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 35
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          name: tools
          path: ${{ runner.temp }}/bin
      - run: chmod +x "$RUNNER_TEMP"/bin/* && echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
      # With exec, a cancellation reaches kubesync and not only the shell.
      - env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          REPEAT: ${{ github.event_name == 'schedule' && 5 || 1 }}
        run: exec kubesync run e2e/ --cluster kind --shard "$SHARD" --repeat "$REPEAT" --retries 1 --deadline 30m
      - if: always()
        run: kubesync sweep
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: artifacts
          overwrite: true

  report:
    needs: [build, kind]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
      - run: chmod +x tools/kubesync && tools/kubesync report shard-* --artifacts merged
      - uses: actions/upload-artifact@v4
        with:
          name: report
          path: merged
          overwrite: true
