replicas: {{ args.replicas }}
image: nginx:{{ values.version }}
