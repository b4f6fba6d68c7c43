name: fails
steps:
  - apply: { apiVersion: v1, kind: ConfigMap, metadata: { name: b, namespace: default }, data: { colour: blue } }
  - expect: { apiVersion: v1, kind: ConfigMap, metadata: { name: b, namespace: default }, data: { colour: green } }
    timeout: 1s
