name: is-skipped
requires: [pods]
steps:
  - synced: {}
