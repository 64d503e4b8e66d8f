# Policies in ordinary TypeScript, written before the compiler and without regard to it. The subjects come from
# the Kyverno and Gatekeeper libraries. Do not edit one to make it compile: that would spoil the measurement.
name: corpus
values:
  registries: [registry.example/, ghcr.io/acme/]
  domains: [shop.example.com, internal.example.com]
  maxReplicas: 20
  storageClasses: [gp3, gp3-encrypted]
  mirror: registry.example/hub
  issuers: { production: letsencrypt, staging: letsencrypt-staging }
