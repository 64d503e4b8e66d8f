# Objects as people write them, with much left to the API server's defaults.
apiVersion: v1
kind: Pod
metadata:
  name: full
  labels: {}
  annotations:
spec:
  hostNetwork: true
  hostPID: false
  serviceAccount: web
  automountServiceAccountToken: false
  imagePullSecrets: []
  nodeSelector: {}
  securityContext: { runAsUser: 0, runAsNonRoot: false }
  initContainers:
    - { name: init, image: "registry.example:5000/init", args: [] }
  containers:
    - name: main
      image: nginx:1.29
      tty: false
      ports: [{ containerPort: 80 }]
      env:
        - { name: EMPTY, value: "" }
        - { name: NODE, valueFrom: { fieldRef: { fieldPath: spec.nodeName } } }
        - { name: CPU, valueFrom: { resourceFieldRef: { resource: limits.cpu } } }
      resources:
        limits: { cpu: 2000m, memory: 1024Mi, ephemeral-storage: 1.5Gi }
        requests: { cpu: 0.5, memory: 1000000 }
      securityContext: { privileged: false, capabilities: { add: [] } }
      readinessProbe: { httpGet: { port: 80 }, initialDelaySeconds: 0 }
      livenessProbe: { grpc: { port: 81 } }
      lifecycle: { preStop: { httpGet: { port: 80 } } }
      volumeMounts: [{ name: scratch, mountPath: /scratch, readOnly: false }]
    - name: pinned
      image: app@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
      resources: { limits: { cpu: "1.5", memory: 1e3 } }
  volumes:
    - name: scratch
    - { name: host, hostPath: { path: /var } }
    - { name: settings, configMap: { name: settings } }
    - { name: about, downwardAPI: { items: [{ path: name, fieldRef: { fieldPath: metadata.name } }] } }
    - { name: token, projected: { sources: [{ serviceAccountToken: { path: token } }] } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  paused: false
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: main, image: nginx, resources: { limits: { cpu: 1 } } }] }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: agent }
spec:
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: main, image: "nginx:latest" }] }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: store }
spec:
  serviceName: store
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec: { containers: [{ name: main, image: "nginx:1" }] }
---
apiVersion: batch/v1
kind: Job
metadata: { name: once }
spec:
  template:
    spec: { restartPolicy: Never, containers: [{ name: main, image: "nginx:1" }] }
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: nightly }
spec:
  schedule: 0 3 * * *
  jobTemplate:
    spec:
      template:
        spec: { restartPolicy: Never, containers: [{ name: main, image: "nginx:1" }] }
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec: { type: LoadBalancer, ports: [{ port: 80 }] }
---
apiVersion: v1
kind: Secret
metadata: { name: login }
stringData: { user: ada }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: settings, labels: { empty: "" } }
data: { empty: "", tty: "false" }
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: data }
spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 2048Mi } } }
---
apiVersion: v1
kind: Namespace
metadata: { name: fresh }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: closed }
spec: { ingress: [], egress: [{ ports: [{ port: 53 }] }] }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: { name: web }
spec: { tls: [], defaultBackend: { service: { name: web, port: { number: 80 } } } }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: viewers, namespace: ignored }
roleRef: { kind: ClusterRole, name: view }
subjects: [{ kind: Group, name: staff }, { kind: ServiceAccount, name: web, namespace: default }]
