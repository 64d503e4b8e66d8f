# Objects that every supported API server accepts, with most of the fields that have a rule.
apiVersion: v1
kind: Pod
metadata:
  name: web
  labels: { app: web, example.com/tier: front }
  annotations: { Example.com/note: text }
  finalizers: [example.com/hold]
  ownerReferences: [{ apiVersion: apps/v1, kind: ReplicaSet, name: web, uid: "1", controller: true }]
spec:
  serviceAccountName: web
  initContainers:
    - { name: setup, image: busybox }
    - { name: proxy, image: envoy, restartPolicy: Always, startupProbe: { tcpSocket: { port: 9901 } } }
  containers:
    - name: web
      image: nginx:1.27
      imagePullPolicy: IfNotPresent
      terminationMessagePolicy: File
      args: [--port, "80"]
      ports: [{ name: http, containerPort: 80, hostPort: 8080, protocol: TCP }, { name: admin, containerPort: 81 }]
      env:
        - { name: MODE, value: fast }
        - { name: POD, valueFrom: { fieldRef: { apiVersion: v1, fieldPath: metadata.name } } }
        - { name: CPU, valueFrom: { resourceFieldRef: { resource: limits.cpu, divisor: 1m } } }
        - { name: KEY, valueFrom: { secretKeyRef: { name: web, key: key } } }
        - { name: URL, valueFrom: { configMapKeyRef: { name: web, key: url, optional: true } } }
      envFrom: [{ prefix: A_, configMapRef: { name: web } }, { secretRef: { name: web } }]
      resources: { requests: { cpu: 100m, memory: 64Mi }, limits: { cpu: 1, memory: 1Gi, example.com/gpu: 1 } }
      volumeMounts:
        - { name: config, mountPath: /etc/web, subPath: a/b, readOnly: true }
        - { name: scratch, mountPath: /tmp, mountPropagation: None, subPathExpr: $(POD) }
      volumeDevices: [{ name: claim, devicePath: /dev/xvda }]
      livenessProbe:
        httpGet: { port: http, path: /, scheme: HTTP, httpHeaders: [{ name: Host, value: a }] }
        successThreshold: 1
        failureThreshold: 3
        terminationGracePeriodSeconds: 5
      readinessProbe: { grpc: { port: 81 }, initialDelaySeconds: 1, periodSeconds: 5, timeoutSeconds: 2 }
      lifecycle: { postStart: { exec: { command: [date] } }, preStop: { sleep: { seconds: 1 } } }
      securityContext:
        runAsUser: 1000
        allowPrivilegeEscalation: false
        capabilities: { drop: [ALL] }
        seccompProfile: { type: Localhost, localhostProfile: web.json }
        appArmorProfile: { type: RuntimeDefault }
  volumes:
    - { name: config, configMap: { name: web, defaultMode: 420, items: [{ key: a, path: a/b, mode: 256 }] } }
    - { name: scratch, emptyDir: { sizeLimit: 1Gi } }
    - { name: keys, secret: { secretName: web } }
    - { name: claim, persistentVolumeClaim: { claimName: web } }
    - { name: host, hostPath: { path: /var/log, type: Directory } }
    - { name: share, nfs: { server: nfs.example.com, path: /export } }
    - { name: vault, csi: { driver: csi.example.com } }
    - { name: about, downwardAPI: { items: [{ path: labels, fieldRef: { fieldPath: metadata.labels } }] } }
    - name: all
      projected:
        sources:
          - serviceAccountToken: { path: token, expirationSeconds: 3600 }
          - secret: { name: web, items: [{ key: a, path: a }] }
          - configMap: { name: web }
    - name: own
      ephemeral:
        volumeClaimTemplate: { spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } } }
---
apiVersion: v1
kind: PodTemplate
metadata: { generateName: placed- }
template:
  metadata: { labels: { app: web }, annotations: { note: text } }
  spec:
    containers: [{ name: web, image: nginx, ports: [{ containerPort: 80, hostPort: 80 }] }]
    hostNetwork: true
    restartPolicy: Always
    dnsPolicy: None
    dnsConfig: { nameservers: [10.0.0.10] }
    preemptionPolicy: Never
    activeDeadlineSeconds: 60
    nodeSelector: { disk: ssd }
    nodeName: node-1
    serviceAccountName: web
    priorityClassName: high
    runtimeClassName: gvisor
    hostname: web
    subdomain: shop
    hostAliases: [{ ip: 10.0.0.1, hostnames: [db.local] }]
    readinessGates: [{ conditionType: example.com/ready }]
    os: { name: linux }
    tolerations:
      - { key: spot, operator: Equal, value: "yes", effect: NoExecute, tolerationSeconds: 5 }
      - { operator: Exists }
    topologySpreadConstraints:
      - {
          maxSkew: 1,
          topologyKey: zone,
          whenUnsatisfiable: DoNotSchedule,
          labelSelector: { matchLabels: { app: web } },
        }
    securityContext:
      runAsGroup: 1
      fsGroup: 1
      supplementalGroups: [2]
      fsGroupChangePolicy: Always
      seccompProfile: { type: RuntimeDefault }
      sysctls: [{ name: kernel.shm_rmid_forced, value: "0" }]
    affinity:
      nodeAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          nodeSelectorTerms: [{ matchExpressions: [{ key: zone, operator: In, values: [a] }] }]
        preferredDuringSchedulingIgnoredDuringExecution:
          - { weight: 1, preference: { matchExpressions: [{ key: cores, operator: Gt, values: ["4"] }] } }
      podAntiAffinity:
        requiredDuringSchedulingIgnoredDuringExecution:
          - {
              topologyKey: zone,
              namespaces: [shop],
              labelSelector: { matchExpressions: [{ key: app, operator: Exists }] },
            }
        preferredDuringSchedulingIgnoredDuringExecution:
          - { weight: 100, podAffinityTerm: { topologyKey: zone, namespaceSelector: { matchLabels: { a: b } } } }
---
apiVersion: apps/v1
kind: Deployment
metadata: { name: web, namespace: default }
spec:
  replicas: 3
  minReadySeconds: 1
  progressDeadlineSeconds: 60
  revisionHistoryLimit: 2
  strategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 } }
  selector: { matchLabels: { app: web }, matchExpressions: [{ key: app, operator: In, values: [web] }] }
  template: { metadata: { labels: { app: web } }, spec: { restartPolicy: Always, containers: [{ name: a, image: a }] } }
status: { conditions: [{ type: Available, status: "True", lastUpdateTime: "2025-01-31T09:30:00Z" }] }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: { name: web }
spec:
  revisionHistoryLimit: 2
  updateStrategy: { type: RollingUpdate, rollingUpdate: { maxSurge: 0, maxUnavailable: 10% } }
  selector: { matchLabels: { app: web } }
  template: { metadata: { labels: { app: web } }, spec: { containers: [{ name: a, image: a }] } }
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: { name: web }
spec:
  replicas: 1
  selector: { matchLabels: { app: web } }
  template: { metadata: { labels: { app: web } }, spec: { containers: [{ name: a, image: a }] } }
---
apiVersion: v1
kind: ReplicationController
metadata: { name: web }
spec:
  replicas: 1
  selector: { app: web }
  template: { metadata: { labels: { app: web } }, spec: { containers: [{ name: a, image: a }] } }
---
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: db }
spec:
  serviceName: db
  replicas: 1
  podManagementPolicy: Parallel
  updateStrategy: { type: RollingUpdate, rollingUpdate: { partition: 0 } }
  persistentVolumeClaimRetentionPolicy: { whenDeleted: Retain, whenScaled: Delete }
  selector: { matchLabels: { app: db } }
  template:
    metadata: { labels: { app: db } }
    spec:
      restartPolicy: Always
      hostname: db
      subdomain: db
      containers: [{ name: a, image: a, volumeMounts: [{ name: data, mountPath: /data }] }]
      volumes: [{ name: data, emptyDir: {} }, { name: config, configMap: { name: db } }]
  volumeClaimTemplates:
    - { metadata: { name: data }, spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 1Gi } } } }
---
apiVersion: batch/v1
kind: Job
metadata: { name: once }
spec:
  parallelism: 1
  completions: 2
  completionMode: Indexed
  backoffLimit: 1
  activeDeadlineSeconds: 60
  ttlSecondsAfterFinished: 0
  manualSelector: true
  selector: { matchLabels: { app: once } }
  template: { metadata: { labels: { app: once } }, spec: { restartPolicy: Never, containers: [{ name: a, image: a }] } }
---
apiVersion: batch/v1
kind: CronJob
metadata: { name: nightly }
spec:
  schedule: "*/90 3 1-31 jan sun"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    metadata: { labels: { app: nightly } }
    spec: { template: { spec: { restartPolicy: OnFailure, containers: [{ name: a, image: a }] } } }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: web }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  minReplicas: 2
  maxReplicas: 5
  metrics:
    - { type: Resource, resource: { name: cpu, target: { type: Utilization, averageUtilization: 80 } } }
    - { type: Pods, pods: { metric: { name: rate }, target: { type: AverageValue, averageValue: 1k } } }
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: { name: old }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: web }
  maxReplicas: 5
  targetCPUUtilizationPercentage: 80
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: web }
spec: { minAvailable: 50%, unhealthyPodEvictionPolicy: AlwaysAllow, selector: { matchLabels: { app: web } } }
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec:
  type: NodePort
  selector: { app: web }
  sessionAffinity: None
  externalTrafficPolicy: Local
  internalTrafficPolicy: Cluster
  ipFamilyPolicy: SingleStack
  ipFamilies: [IPv4]
  ports:
    - { name: http, port: 80, targetPort: http, nodePort: 30080, protocol: TCP, appProtocol: http }
    - { name: dns, port: 80, targetPort: 53, protocol: UDP }
---
apiVersion: v1
kind: Service
metadata: { name: headless }
spec: { clusterIP: None }
---
apiVersion: v1
kind: Service
metadata: { name: outside }
spec: { type: ExternalName, externalName: example.com. }
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: { name: web }
spec:
  ingressClassName: nginx
  defaultBackend: { resource: { apiGroup: example.com, kind: Bucket, name: pages } }
  tls: [{ hosts: ["*.example.com"], secretName: web }]
  rules:
    - host: shop.example.com
      http:
        paths:
          - { path: /, pathType: Prefix, backend: { service: { name: web, port: { number: 80 } } } }
          - { path: /a, pathType: ImplementationSpecific, backend: { service: { name: web, port: { name: http } } } }
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: { name: nginx }
spec: { controller: example.com/nginx }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: web }
spec:
  podSelector: { matchLabels: { app: web } }
  policyTypes: [Ingress, Egress]
  ingress: [{ from: [{ namespaceSelector: {}, podSelector: {} }], ports: [{ port: http, protocol: TCP }] }]
  egress: [{ to: [{ ipBlock: { cidr: 10.0.0.0/8, except: [10.1.0.0/16] } }], ports: [{ port: 80, endPort: 90 }] }]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: { name: web }
addressType: IPv4
endpoints: [{ addresses: [10.0.0.1] }]
---
apiVersion: v1
kind: ConfigMap
metadata: { name: web }
data: { a.conf: text }
binaryData: { b.bin: AAEC }
---
apiVersion: v1
kind: Secret
metadata: { name: web }
type: kubernetes.io/tls
data: { tls.crt: YQ== }
stringData: { tls.key: b }
---
apiVersion: v1
kind: Secret
metadata: { name: registry }
type: kubernetes.io/dockerconfigjson
stringData: { .dockerconfigjson: "{}" }
---
apiVersion: v1
kind: Namespace
metadata: { name: shop }
---
apiVersion: v1
kind: ServiceAccount
metadata: { name: web }
imagePullSecrets: [{ name: registry }]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: { name: web }
spec:
  accessModes: [ReadWriteOnce]
  volumeMode: Block
  storageClassName: fast
  selector: { matchLabels: { a: b } }
  resources: { requests: { storage: 1Gi } }
---
apiVersion: v1
kind: PersistentVolume
metadata: { name: disk }
spec:
  accessModes: [ReadWriteOnce]
  capacity: { storage: 1Gi }
  persistentVolumeReclaimPolicy: Retain
  storageClassName: fast
  csi: { driver: csi.example.com, volumeHandle: disk-1 }
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: fast }
provisioner: csi.example.com
reclaimPolicy: Delete
volumeBindingMode: Immediate
---
apiVersion: v1
kind: ResourceQuota
metadata: { name: shop }
spec: { hard: { pods: 10, requests.cpu: "2" } }
---
apiVersion: v1
kind: LimitRange
metadata: { name: shop }
spec: { limits: [{ type: Container, max: { cpu: 1 } }] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: { name: "shop:Reader" }
rules: [{ apiGroups: [""], resources: [pods], resourceNames: [web], verbs: [get] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: { name: reader }
aggregationRule: { clusterRoleSelectors: [{ matchLabels: { a: b } }] }
rules: [{ nonResourceURLs: [/metrics], verbs: [get] }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: { name: reader }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: reader }
subjects: [{ kind: ServiceAccount, name: web }, { kind: User, name: Ann, apiGroup: rbac.authorization.k8s.io }]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: { name: reader }
roleRef: { kind: ClusterRole, name: reader }
subjects: [{ kind: ServiceAccount, name: web, namespace: shop }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: { name: web }
webhooks:
  - name: pods.example.com
    clientConfig: { service: { name: web, namespace: shop, port: 443 }, caBundle: YQ== }
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    matchPolicy: Exact
    reinvocationPolicy: Never
    timeoutSeconds: 5
    objectSelector: { matchLabels: { a: b } }
    matchConditions: [{ name: always, expression: "true" }]
    rules: [{ operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods], scope: "*" }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: { name: web }
webhooks:
  - {
      name: pods.example.com,
      clientConfig: { url: "https://127.0.0.1/a" },
      admissionReviewVersions: [v1],
      sideEffects: None,
    }
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: { name: web }
spec:
  failurePolicy: Fail
  matchConstraints: { resourceRules: [{ operations: ["*"], apiGroups: [""], apiVersions: [v1], resources: [pods] }] }
  validations: [{ expression: "true" }]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: { name: web }
spec: { policyName: web, validationActions: [Deny] }
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: { name: high }
value: 1000
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: { name: gvisor }
handler: runsc
---
apiVersion: coordination.k8s.io/v1
kind: Lease
metadata: { name: leader }
spec: { renewTime: "2025-01-31T09:30:00.000000Z" }
---
apiVersion: apps/v1
kind: ControllerRevision
metadata: { name: web }
revision: 1
data: { anything: [1] }
