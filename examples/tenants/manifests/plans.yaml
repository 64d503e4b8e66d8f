apiVersion: v1
kind: Namespace
metadata:
  name: plans
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: small
  namespace: plans
data:
  requests.cpu: "4"
  requests.memory: 8Gi
