engine: none
setup:
  - apply: { file: orders.yaml }
controllers:
  - name: operator
    command: [operator]
