apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: web
  namespace: shop
spec:
  minAvailable: {{ args.replicas - 1 }}
  selector:
    matchLabels: { app: web }
