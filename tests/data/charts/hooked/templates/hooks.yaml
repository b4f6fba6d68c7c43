{{- /* Each is a name, its events, its weight and its deletion policy. */}}
{{- $jobs := list
  (list "a-second" "pre-install,pre-upgrade" "10" "hook-succeeded,before-hook-creation")
  (list "b-first" "pre-install" "-1" "before-hook-creation")
  (list "after" "post-install, post-upgrade" "0" "hook-failed,before-hook-creation")
  (list "farewell" "pre-delete" "0" "hook-succeeded")
  (list "last" "post-delete" "0" "hook-succeeded")
  (list "never" "test,pre-rollback" "0" "hook-succeeded") }}
{{- range $jobs }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ index . 0 }}
  annotations:
    helm.sh/hook: {{ index . 1 }}
    helm.sh/hook-weight: {{ index . 2 | quote }}
    helm.sh/hook-delete-policy: {{ index . 3 }}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hook
          image: {{ $.Values.image }}
          command: [/bin/sh, -c, 'test {{ index . 0 }} != {{ $.Values.failing }}']
{{- end }}
