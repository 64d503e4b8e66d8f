apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    environment: "{{ target.name }}"
