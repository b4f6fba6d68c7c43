# Copy to .github/workflows/verify.yaml, name your folders in the last step, and set the repository variables
# KUBESYNC_GIT and KUBESYNC_REV to where kubesync's source is and to the commit to use.
name: Verify the config

on:
  pull_request:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      # This is the pull request merged into its base, so the first parent is the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          submodules: recursive
          persist-credentials: false
      - id: cache
        uses: actions/cache@v4
        with:
          path: ${{ runner.temp }}/tools
          key: kubesync-verify-${{ runner.os }}-${{ runner.arch }}-${{ vars.KUBESYNC_REV }}
      - if: steps.cache.outputs.cache-hit != 'true'
        env:
          GIT: ${{ vars.KUBESYNC_GIT }}
          REV: ${{ vars.KUBESYNC_REV }}
        run: cargo install --locked --root "$RUNNER_TEMP/tools" --git "$GIT" --rev "$REV" kubesync
      - run: echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      # With exec, a cancellation reaches kubesync and not only the shell.
      - run: exec kubesync verify clusters/*/ --from HEAD^ --artifacts "$RUNNER_TEMP/report"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: ${{ runner.temp }}/report
          overwrite: true
