deployments:
  - path: namespace
  - path: web
  - path: resilience
    when: args.replicas > 1
