apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {keelson/pretend: {{ .Values.web }}}
    spec:
      initContainers:
        - {name: setup, image: "setup:1"}
        - {name: proxy, image: "proxy:1", restartPolicy: Always}
      containers:
        - {name: web, image: "web:{{ .Values.version }}", ports: [{name: http, containerPort: 8080}]}
      volumes:
        - {name: uploads, persistentVolumeClaim: {claimName: uploads}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: LoadBalancer
  selector: {app: web}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}
