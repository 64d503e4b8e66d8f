/** For each policy, a request that it has nothing to say about, and edits to which it reacts. */
import { crd } from '../../../support/objects.ts';

const namespace = 'shop';
const labels = { 'app.kubernetes.io/name': 'web', team: 'checkout', 'cost-center': '4711' };
const digest = `@sha256:${'0a'.repeat(32)}`;

const object = (apiVersion, kind, fields, metadata = {}) => ({
  apiVersion,
  kind,
  metadata: {
    name: 'web',
    namespace,
    labels,
    annotations: { 'example.com/docs': 'https://example.com/web' },
    ...metadata,
  },
  ...fields,
});

const container = (name, image) => ({
  name,
  image: image + digest,
  env: [
    { name: 'TZ', value: 'UTC' },
    { name: 'LOG_LEVEL', value: 'info' },
    { name: 'DB_PASSWORD', valueFrom: { secretKeyRef: { name: 'db', key: 'password' } } },
  ],
  resources: { requests: { cpu: '250m', memory: '256Mi' }, limits: { memory: '512Mi' } },
  securityContext: { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } },
  volumeMounts: [{ name: 'tmp', mountPath: '/tmp' }],
});

const probe = { httpGet: { path: '/healthz', port: 8080 } };
const probed = { livenessProbe: probe, readinessProbe: probe };
const podSpec = {
  serviceAccountName: 'web',
  imagePullSecrets: [{ name: 'registry' }],
  securityContext: { runAsNonRoot: true, runAsUser: 10001, seccompProfile: { type: 'RuntimeDefault' } },
  initContainers: [container('migrate', 'registry.example/shop/migrate:1.4.2')],
  containers: [
    { ...container('app', 'registry.example/shop/web:1.4.2'), ...probed, ports: [{ containerPort: 8080 }] },
    { ...container('metrics', 'ghcr.io/acme/exporter:0.9'), ...probed },
  ],
  volumes: [
    { name: 'tmp', emptyDir: { sizeLimit: '64Mi' } },
    { name: 'config', configMap: { name: 'web' } },
  ],
  topologySpreadConstraints: [
    { maxSkew: 1, topologyKey: 'topology.kubernetes.io/zone', whenUnsatisfiable: 'ScheduleAnyway' },
  ],
};

const selector = { matchLabels: { 'app.kubernetes.io/name': 'web' } };
const jobSpec = {
  activeDeadlineSeconds: 600,
  ttlSecondsAfterFinished: 3600,
  template: { spec: { ...podSpec, restartPolicy: 'Never' } },
};
const host = 'www.shop.example.com';
const paths = [{ path: '/', pathType: 'Prefix', backend: { service: { name: 'web', port: { number: 80 } } } }];
const rbac = 'rbac.authorization.k8s.io';

export const pod = object('v1', 'Pod', { spec: podSpec });
const deployment = object('apps/v1', 'Deployment', {
  spec: { replicas: 3, revisionHistoryLimit: 3, selector, template: { metadata: { labels }, spec: podSpec } },
});
const job = object('batch/v1', 'Job', { spec: jobSpec });
const cronJob = object('batch/v1', 'CronJob', { spec: { schedule: '15 3 * * *', jobTemplate: { spec: jobSpec } } });
const service = object('v1', 'Service', {
  spec: { selector: selector.matchLabels, ports: [{ name: 'http', port: 80 }] },
});
const ingress = object('networking.k8s.io/v1', 'Ingress', {
  spec: { ingressClassName: 'nginx', tls: [{ hosts: [host], secretName: 'tls' }], rules: [{ host, http: { paths } }] },
});
const networkPolicy = object('networking.k8s.io/v1', 'NetworkPolicy', {
  spec: { podSelector: selector, ingress: [{ from: [{ podSelector: { matchLabels: { role: 'gateway' } } }] }] },
});
const budget = object('policy/v1', 'PodDisruptionBudget', { spec: { maxUnavailable: 1, selector } });
const autoscaler = object('autoscaling/v2', 'HorizontalPodAutoscaler', {
  spec: { minReplicas: 3, maxReplicas: 10, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } },
});
const configMap = object('v1', 'ConfigMap', { data: { 'app.yaml': 'port: 8080\nlog: info\n', region: 'eu-west-1' } });
const secret = object('v1', 'Secret', { type: 'Opaque', data: { password: 'aHVudGVyMg==' } });
const claim = object('v1', 'PersistentVolumeClaim', {
  spec: { storageClassName: 'gp3', accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '5Gi' } } },
});
const role = object(`${rbac}/v1`, 'Role', {
  rules: [{ apiGroups: [''], resources: ['configmaps'], verbs: ['get', 'list'] }],
});
const binding = object(`${rbac}/v1`, 'RoleBinding', {
  roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'view' },
  subjects: [{ kind: 'ServiceAccount', name: 'web', namespace }],
});
const newNamespace = object(
  'v1',
  'Namespace',
  {},
  { namespace: undefined, annotations: { 'example.com/owner': 'checkout@example.com' } },
);
const certificate = object('cert-manager.io/v1', 'Certificate', {
  spec: {
    secretName: 'tls',
    dnsNames: [host],
    issuerRef: { name: 'letsencrypt' },
    privateKey: { rotationPolicy: 'Always' },
  },
});
const application = object('argoproj.io/v1alpha1', 'Application', {
  spec: { project: 'shop', source: { repoURL: 'https://github.com/acme/shop', path: 'deploy' } },
});

/** What the cluster holds. */
export const existing = [
  crd('Certificate', { group: 'cert-manager.io' }),
  crd('Application', { group: 'argoproj.io', versions: ['v1alpha1'] }),
  ...['shop', 'blog'].map((name) => ({
    apiVersion: 'v1',
    kind: 'Namespace',
    metadata: { name, labels: { team: name } },
  })),
  { apiVersion: 'scheduling.k8s.io/v1', kind: 'PriorityClass', metadata: { name: 'urgent' }, value: 5000 },
  object('networking.k8s.io/v1', 'Ingress', { spec: { rules: [{ host: 'blog.example.com' }] } }, { namespace: 'blog' }),
  object('v1', 'Service', { spec: { ...service.spec, type: 'LoadBalancer' } }, { name: 'gateway' }),
];

/** A copy with each path set to its value, or removed if that is undefined. A `|` stands for a dot in a key. */
function edited(base, edits) {
  const copy = JSON.parse(JSON.stringify(base));
  for (const [path, value] of Object.entries(edits)) {
    const keys = path.split('.').map((key) => key.replaceAll('|', '.'));
    const last = keys.pop();
    keys.reduce((parent, key) => parent[key], copy)[last] = value;
  }
  return JSON.parse(JSON.stringify(copy));
}

const app = 'spec.containers.0';
const hostVolume = (path) => ({ 'spec.volumes.0': { name: 'tmp', hostPath: { path } } });
const annotation = (key, value) => ({ [`metadata.annotations.${key.replaceAll('.', '|')}`]: value });

const table = {
  noPrivileged: [pod, { 'spec.initContainers.0.securityContext': { privileged: true } }],
  readOnlyRoot: [
    pod,
    { [`${app}.securityContext`]: undefined },
    { [`${app}.securityContext.readOnlyRootFilesystem`]: false },
  ],
  noHostNamespaces: [pod, { 'spec.hostPID': true }],
  dropAll: [pod, { [`${app}.securityContext.capabilities.drop`]: ['NET_RAW'] }],
  fewCapabilities: [pod, { [`${app}.securityContext.capabilities.add`]: ['CHOWN', 'NET_ADMIN'] }],
  userRange: [pod, { 'spec.securityContext.runAsUser': undefined }, { [`${app}.securityContext.runAsUser`]: 0 }],
  noRuntimeSocket: [pod, hostVolume('/run/containerd/containerd.sock')],
  allowedHostPaths: [pod, hostVolume('/etc'), hostVolume('/var/log/pods')],
  volumeTypes: [pod, hostVolume('/data')],
  seccomp: [pod, { 'spec.securityContext.seccompProfile': undefined }],
  noDefaultAccount: [pod, { 'spec.serviceAccountName': 'default' }],
  noPlainSecrets: [pod, { [`${app}.env.2`]: { name: 'Api_Key', value: 'abc' } }],
  trustedRegistries: [pod, { [`${app}.image`]: 'nginx:1.29' }],
  noLatest: [pod, { [`${app}.image`]: 'registry.example:5000/web' }, { [`${app}.image`]: 'web:latest' }],
  requireDigest: [pod, { [`${app}.image`]: 'registry.example/web:1' }],
  retiredRegistries: [pod, { [`${app}.image`]: 'k8s.gcr.io/pause:3.2' }],
  pullSecrets: [pod, { 'spec.imagePullSecrets': undefined }],
  requestsAndLimits: [
    pod,
    { [`${app}.resources.requests.cpu`]: undefined },
    { [`${app}.resources.limits`]: undefined },
  ],
  memoryCeiling: [pod, { [`${app}.resources.limits.memory`]: '12Gi' }],
  probes: [pod, { [`${app}.livenessProbe`]: undefined }],
  boundedEmptyDir: [pod, { 'spec.volumes.0.emptyDir': {} }],
  offControlPlane: [pod, { 'spec.tolerations': [{ operator: 'Exists' }] }],
  replicaRange: [deployment, { 'spec.replicas': 1 }, { 'spec.replicas': 21 }],
  spreadAcrossZones: [deployment, { 'spec.template.spec.topologySpreadConstraints': undefined }],
  drainableBudget: [budget, { 'spec.maxUnavailable': 0 }, { 'spec.maxUnavailable': '0%' }],
  autoscalerRange: [autoscaler, { 'spec.minReplicas': undefined }, { 'spec.maxReplicas': 4 }],
  jobsEnd: [cronJob, { 'spec.jobTemplate.spec.activeDeadlineSeconds': undefined }],
  notEveryMinute: [cronJob, { 'spec.schedule': '* * * * *' }],
  serviceTypes: [service, { 'spec.type': 'NodePort' }, { 'spec.type': 'LoadBalancer' }],
  noExternalIps: [service, { 'spec.externalIPs': ['203.0.113.7'] }],
  portNames: [service, { 'spec.ports.0.name': 'web' }],
  ownDomains: [ingress, { 'spec.rules.0.host': 'evilshop.example.com' }, { 'spec.rules.0.host': undefined }],
  tlsForEveryHost: [ingress, { 'spec.tls': undefined }],
  noSnippets: [ingress, annotation('nginx.ingress.kubernetes.io/server-snippet', 'return 200;')],
  noOpenIngress: [networkPolicy, { 'spec.ingress': [{}] }],
  standardLabels: [deployment, { 'metadata.labels.team': undefined }],
  notInDefault: [service, { 'metadata.namespace': 'default' }],
  namespaceOwner: [
    newNamespace,
    annotation('example.com/owner', 'someone@elsewhere.example'),
    { 'metadata.annotations': undefined },
  ],
  immutableLabels: [deployment, { 'metadata.labels.team': 'search' }],
  deletionProtection: [configMap, annotation('example.com/protected', 'true')],
  noWildcardRules: [role, { 'rules.0.verbs': ['*'] }],
  safeBindings: [
    binding,
    { 'roleRef.name': 'cluster-admin' },
    { 'subjects.0': { kind: 'Group', name: 'system:unauthenticated' } },
  ],
  storageClasses: [claim, { 'spec.storageClassName': 'io2' }],
  noLongLivedTokens: [
    secret,
    { type: 'kubernetes.io/service-account-token', ...annotation('kubernetes.io/service-account.name', 'web') },
  ],
  noKeysInConfig: [configMap, { 'data.key': `AKIA${'X'.repeat(16)}` }],
  knownIssuers: [certificate, { 'spec.issuerRef.name': 'self-signed' }, { 'spec.dnsNames': undefined }],
  ownRepositories: [
    application,
    { 'spec.project': 'default' },
    { 'spec.sources': [{ repoURL: 'https://git.example/x' }] },
  ],
  rotateKeys: [certificate, { 'spec.privateKey': undefined }],
  uniqueHosts: [ingress, { 'spec.rules.0.host': 'blog.example.com' }],
  hasBudget: [deployment, { 'spec.replicas': 8 }],
  oneLoadBalancer: [service, { 'spec.type': 'LoadBalancer' }],
  modestPriority: [pod, { 'spec.priorityClassName': 'urgent' }],
  changeFreeze: [deployment],
  teamFromNamespace: [pod, { 'metadata.labels.team': undefined }],
  secureDefaults: [pod, { [`${app}.securityContext`]: undefined }],
  defaultRequests: [pod, { [`${app}.resources`]: undefined }],
  useMirror: [pod, { [`${app}.image`]: 'docker.io/library/nginx:1.29' }],
  injectProxy: [pod, annotation('example.com/proxy', 'enabled')],
  timeZone: [pod, { [`${app}.env`]: undefined }],
  expireJobs: [job, { 'spec.ttlSecondsAfterFinished': undefined }],
  shortHistory: [deployment, { 'spec.revisionHistoryLimit': undefined }],
  ingressClass: [ingress, { 'spec.ingressClassName': undefined }],
};

/** How each request is made. Any other policy's is a creation. */
const requests = {
  immutableLabels: { operation: 'UPDATE', oldObject: edited(deployment, { 'spec.replicas': 4 }) },
  deletionProtection: { operation: 'DELETE' },
};

export const cases = Object.entries(table).map(([name, [compliant, ...edits]]) => ({
  name,
  compliant,
  violating: edits.map((each) => edited(compliant, each)),
  request: requests[name] ?? { operation: 'CREATE' },
}));
