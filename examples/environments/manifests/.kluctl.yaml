args:
  - name: replicas
    default: 1
targets:
  - name: staging
  - name: prod
    args: { replicas: 3 }
