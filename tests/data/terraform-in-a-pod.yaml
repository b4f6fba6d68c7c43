# Terraform with `in_cluster`, as an account that may write ConfigMaps and not Secrets. The test fills in IMAGE.
{ apiVersion: v1, kind: Namespace, metadata: { name: infra } }
---
{ apiVersion: v1, kind: ServiceAccount, metadata: { name: terraform, namespace: infra } }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: terraform, namespace: infra }
rules: [{ apiGroups: [""], resources: [configmaps], verbs: ["*"] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: terraform, namespace: infra }
roleRef: { kind: Role, name: terraform }
subjects: [{ kind: ServiceAccount, name: terraform, namespace: infra }]
---
apiVersion: v1
kind: ConfigMap
metadata: { name: terraform, namespace: infra }
data:
  cli.tfrc: |
    provider_installation {
      dev_overrides { "terraform.local/local/kubesync" = "/bin" }
    }
  main.tf: |
    terraform {
      required_providers {
        kubesync = { source = "terraform.local/local/kubesync" }
      }
    }
    provider "kubesync" { in_cluster = true }
    resource "kubesync_manifest" "allowed" {
      manifest = "{apiVersion: v1, kind: ConfigMap, metadata: {name: allowed, namespace: infra}}"
    }
    resource "kubesync_manifest" "refused" {
      manifest   = "{apiVersion: v1, kind: Secret, metadata: {name: refused, namespace: infra}}"
      depends_on = [kubesync_manifest.allowed]
    }
---
apiVersion: v1
kind: Pod
metadata: { name: terraform, namespace: infra }
spec:
  serviceAccountName: terraform
  restartPolicy: Never
  containers:
    - name: terraform
      image: IMAGE
      imagePullPolicy: Never
      command: [/bin/terraform, -chdir=/config, apply, -auto-approve, -no-color, -state=/tmp/state]
      env:
        - { name: TF_CLI_CONFIG_FILE, value: /config/cli.tfrc }
        - { name: TF_DATA_DIR, value: /tmp/data }
        - { name: HOME, value: /tmp }
        - { name: CHECKPOINT_DISABLE, value: "1" }
      volumeMounts: [{ name: config, mountPath: /config }]
  volumes: [{ name: config, configMap: { name: terraform } }]
