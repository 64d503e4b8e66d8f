apiVersion: example.com/v1
kind: Tenant
metadata:
  name: acme
spec:
  admins: [acme-developers]
  plan: small
