apiVersion: v1
kind: ConfigMap
metadata:
  name: greeting
data:
  to: world
