apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels:
    tier: lost
    # Helm takes the last of two keys.
    tier: front
  annotations:
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
    spec:
      containers:
        - name: app
          image: {{ .Values.image }}
          {{- if .Values.probe }}
          livenessProbe: { exec: { command: [check] } }
          {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: facts
data:
  release: {{ .Release.Name }} in {{ .Release.Namespace }}
  upgrade: {{ .Release.IsUpgrade | quote }}
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  removed: {{ .Capabilities.APIVersions.Has "policy/v1beta1" | quote }}
  service: {{ (lookup "v1" "Service" "default" "kubernetes").spec.type }}
  missing: {{ lookup "$NS.acme.com/v1" "Shelf" .Release.Namespace "none" | toJson | quote }}
{{- if .Capabilities.APIVersions.Has "$NS.acme.com/v1/Shelf" }}
---
apiVersion: $NS.acme.com/v1
kind: Shelf
metadata:
  name: top
width: 3
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kept
  annotations: { helm.sh/resource-policy: keep }
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: test
  annotations: { helm.sh/hook: test }
