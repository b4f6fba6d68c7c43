# Copy into your Prow's job configuration, and replace each value that says "example".
#
# The image is krte, which starts Docker, with kubesync and terraform-provider-kubesync added to its PATH.
# The presets are those of Kubernetes' own Prow; other sites have their own names for them.
presubmits:
  example-org/example-config:
    # The local cluster needs neither Docker nor privileges.
    - name: pull-example-config-sync
      always_run: true
      decorate: true
      decoration_config:
        timeout: 20m
        grace_period: 30s
      spec:
        containers:
          - image: registry.example.com/kubesync-krte:v1
            command: [kubesync]
            args: [run, e2e/, --jobs=2, --retries=1, --deadline=18m]
            resources:
              requests: { cpu: 2, memory: 2Gi }
              limits: { cpu: 2, memory: 2Gi }

periodics:
  - name: ci-example-config-sync-kind
    cron: "17 */6 * * *"
    decorate: true
    decoration_config:
      timeout: 1h
      grace_period: 30s
    extra_refs:
      - { org: example-org, repo: example-config, base_ref: main }
    labels:
      preset-dind-enabled: "true"
      preset-kind-volume-mounts: "true"
    annotations:
      testgrid-dashboards: example-config
      testgrid-tab-name: sync-kind
    spec:
      containers:
        - image: registry.example.com/kubesync-krte:v1
          command: [wrapper.sh]
          args: [kubesync, run, e2e/, --cluster=kind, --jobs=2, --repeat=5, --deadline=55m]
          securityContext:
            privileged: true
          resources:
            requests: { cpu: 4, memory: 9000Mi }
            limits: { cpu: 4, memory: 9000Mi }
