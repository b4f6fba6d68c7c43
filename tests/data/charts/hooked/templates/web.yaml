apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector:
    matchLabels: { app: web }
  template:
    metadata:
      labels: { app: web }
      annotations:
        failing: {{ .Values.failing }}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - name: app
          image: {{ ternary "localhost/missing:1" .Values.image .Values.hangs }}
          imagePullPolicy: Never
          command: [/bin/sleep, infinity]
