name: an-order-gets-one-ticket
define:
  order: &order { apiVersion: example.com/v1, kind: Order, metadata: { name: lunch, namespace: default } }
steps:
  - apply: *order
  - expect: *order
    check: has(object.status) && has(object.status.ticket)
    save: { ticket: object.status.ticket }
  - expect:
      apiVersion: v1
      kind: ConfigMap
      metadata: { namespace: default, labels: { order: lunch } }
      exactly: ["${vars.ticket}"]
    timeout: 2s
