apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-succeeded,hook-failed
spec:
  backoffLimit: 1
  template:
    metadata:
      annotations: {keelson/pretend: {{ .Values.migration }}}
    spec:
      restartPolicy: Never
      containers: [{name: migrate, image: "migrate:{{ .Values.version }}"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: smoke
  annotations: {helm.sh/hook: test}
spec:
  restartPolicy: Never
  containers: [{name: smoke, image: "smoke:1"}]
