/** The defaults that the API server gives the built-in kinds that policies are most often about. */
import { cloneJson, isRecord } from '../core/json.ts';
import { type AnyObject, groupKind } from './objects.ts';
import { canonicalQuantity } from './quantity.ts';

/** A part of an object that nothing has validated yet. */
type Part = AnyObject[string];

function fill(part: Part, defaults: Part): void {
  if (!isRecord(part)) return;
  for (const key in defaults) part[key] ??= cloneJson(defaults[key]);
}

const each = (list: Part): Part[] => (Array.isArray(list) ? list.filter(isRecord) : []);

const containersOf = (spec: Part): Part[] => [spec?.initContainers, spec?.containers].flatMap(each);

function pullPolicyOf(image: unknown): string {
  const [name = '', digest] = String(image).split('@');
  const tag = /:([^:/]+)$/.exec(name)?.[1];
  return tag === 'latest' || (!tag && !digest) ? 'Always' : 'IfNotPresent';
}

function defaultContainer(container: Part): void {
  fill(container, {
    imagePullPolicy: pullPolicyOf(container.image),
    resources: {},
    terminationMessagePath: '/dev/termination-log',
    terminationMessagePolicy: 'File',
  });
  for (const port of each(container.ports)) fill(port, { protocol: 'TCP' });
  for (const variable of each(container.env)) defaultSelectors(variable.valueFrom);
  const probes = [container.livenessProbe, container.readinessProbe, container.startupProbe];
  for (const probe of probes)
    fill(probe, { timeoutSeconds: 1, periodSeconds: 10, successThreshold: 1, failureThreshold: 3 });
  for (const action of [...probes, container.lifecycle?.postStart, container.lifecycle?.preStop]) {
    fill(action?.httpGet, { path: '/', scheme: 'HTTP' });
    fill(action?.grpc, { service: '' });
  }
  defaultResources(container.resources);
}

function defaultSelectors(source: Part): void {
  fill(source?.fieldRef, { apiVersion: 'v1' });
  fill(source?.resourceFieldRef, { divisor: '0' });
}

function defaultResources(resources: Part): void {
  for (const amounts of each([resources?.limits, resources?.requests])) {
    for (const resource of Object.keys(amounts)) amounts[resource] = canonicalQuantity(amounts[resource] || 0);
  }
}

function defaultVolume(volume: Part): void {
  if (Object.keys(volume).length === 1) volume.emptyDir = {};
  fill(volume.hostPath, { type: '' });
  for (const source of ['configMap', 'secret', 'projected', 'downwardAPI']) {
    fill(volume[source], { defaultMode: 0o644 });
  }
  for (const source of [volume, ...each(volume.projected?.sources)]) {
    fill(source.serviceAccountToken, { expirationSeconds: 3600 });
    for (const item of each(source.downwardAPI?.items)) defaultSelectors(item);
  }
}

function defaultPodSpec(spec: Part): void {
  fill(spec, {
    dnsPolicy: 'ClusterFirst',
    restartPolicy: 'Always',
    schedulerName: 'default-scheduler',
    securityContext: {},
    terminationGracePeriodSeconds: 30,
  });
  const account = spec?.serviceAccountName ?? spec?.serviceAccount;
  if (account) Object.assign(spec, { serviceAccountName: account, serviceAccount: account });
  for (const container of [...containersOf(spec), ...each(spec?.ephemeralContainers)]) defaultContainer(container);
  for (const volume of each(spec?.volumes)) defaultVolume(volume);
}

function defaultPod({ spec }: AnyObject): void {
  defaultPodSpec(spec);
  fill(spec, { enableServiceLinks: true });
  for (const { resources, ports } of containersOf(spec)) {
    if (resources.limits) resources.requests = { ...resources.limits, ...resources.requests };
    if (spec.hostNetwork) for (const port of each(ports)) fill(port, { hostPort: port.containerPort });
  }
}

/** The LimitRanger plugin. It runs after defaulting, so a default limit does not become a request by itself. */
function applyLimitRanges(spec: Part, limitRanges: AnyObject[]): void {
  const limits = limitRanges.flatMap((range) => each(range.spec?.limits)).filter(({ type }) => type === 'Container');
  for (const resources of each(containersOf(spec).map((container) => container.resources))) {
    for (const { max, min, default: limit, defaultRequest } of limits) {
      // The API server completes a LimitRange in this order when it stores one.
      const defaults = { limits: { ...max, ...limit }, requests: { ...min, ...max, ...limit, ...defaultRequest } };
      for (const [field, amounts] of Object.entries(defaults)) {
        if (Object.keys(amounts).length > 0) resources[field] = { ...amounts, ...resources[field] };
      }
    }
    defaultResources(resources);
  }
}

/**
 * Gives a Pod its defaults, and then what the admission plugins of an ordinary cluster add. The API server does both
 * before the first webhook, and again after mutators have changed the Pod.
 */
export function completePod(pod: AnyObject, limitRanges: AnyObject[] = []): void {
  const { spec } = pod as Part;
  if (!isRecord(pod.spec)) return;
  defaultPod(pod);
  if (limitRanges.length > 0) applyLimitRanges(spec, limitRanges);
  fill(spec, { serviceAccountName: 'default', serviceAccount: 'default' });
  if (!spec.priorityClassName) fill(spec, { priority: 0, preemptionPolicy: 'PreemptLowerPriority' });
  const own = each(spec.tolerations);
  const added = ['node.kubernetes.io/not-ready', 'node.kubernetes.io/unreachable']
    .filter((taint) => !own.some(({ key, effect }) => (!key || key === taint) && (!effect || effect === 'NoExecute')))
    .map((key) => ({ key, operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 }));
  spec.tolerations = [...own, ...added];
}

const workload =
  (defaults: object, more?: (spec: Part) => void) =>
  ({ spec }: AnyObject): void => {
    if (!isRecord(spec)) return;
    fill(spec, defaults);
    defaultPodSpec(((spec as Part).jobTemplate?.spec ?? spec).template?.spec);
    more?.(spec);
  };

function defaultRollout(strategy: Part, rollingUpdate: object): void {
  fill(strategy, { type: 'RollingUpdate' });
  if (strategy.type !== 'RollingUpdate') return;
  fill(strategy, { rollingUpdate: {} });
  fill(strategy.rollingUpdate, rollingUpdate);
}

function defaultService({ spec }: AnyObject): void {
  fill(spec, { type: 'ClusterIP', sessionAffinity: 'None' });
  for (const port of each(spec?.ports)) fill(port, { protocol: 'TCP', targetPort: port.port });
  if (spec?.type !== 'ExternalName') fill(spec, { internalTrafficPolicy: 'Cluster' });
  if (spec?.type === 'NodePort' || spec?.type === 'LoadBalancer') fill(spec, { externalTrafficPolicy: 'Cluster' });
  if (spec?.type === 'LoadBalancer') fill(spec, { allocateLoadBalancerNodePorts: true });
}

function defaultSecret(secret: AnyObject): void {
  fill(secret, { type: 'Opaque' });
  const encoded = Object.entries(secret.stringData ?? {}).map(([key, text]) => [
    key,
    Buffer.from(String(text)).toString('base64'),
  ]);
  if (encoded.length > 0) secret.data = { ...secret.data, ...Object.fromEntries(encoded) };
  delete secret.stringData;
}

function defaultNetworkPolicy({ spec }: AnyObject): void {
  fill(spec, { podSelector: {}, policyTypes: spec?.egress?.length ? ['Ingress', 'Egress'] : ['Ingress'] });
  for (const rule of [spec?.ingress, spec?.egress].flatMap(each)) {
    for (const port of each(rule.ports)) fill(port, { protocol: 'TCP' });
  }
}

function defaultBinding({ subjects, roleRef }: AnyObject): void {
  const apiGroup = 'rbac.authorization.k8s.io';
  fill(roleRef, { apiGroup });
  for (const subject of each(subjects)) if (subject.kind !== 'ServiceAccount') fill(subject, { apiGroup });
}

const history = { revisionHistoryLimit: 10 };

const defaulters = new Map<string, (object: AnyObject) => void>(
  Object.entries({
    Pod: defaultPod,
    Service: defaultService,
    Secret: defaultSecret,
    PersistentVolumeClaim: ({ spec }: AnyObject) => {
      fill(spec, { volumeMode: 'Filesystem' });
      defaultResources(spec?.resources);
    },
    Namespace: ({ metadata }: AnyObject) => {
      metadata.labels = { ...metadata.labels, 'kubernetes.io/metadata.name': metadata.name };
    },
    ReplicationController: workload({ replicas: 1 }),
    'ReplicaSet.apps': workload({ replicas: 1 }),
    'Deployment.apps': workload(
      { ...history, replicas: 1, progressDeadlineSeconds: 600, strategy: {} },
      ({ strategy }) => defaultRollout(strategy, { maxSurge: '25%', maxUnavailable: '25%' }),
    ),
    'DaemonSet.apps': workload({ ...history, updateStrategy: {} }, ({ updateStrategy }) =>
      defaultRollout(updateStrategy, { maxSurge: 0, maxUnavailable: 1 }),
    ),
    'StatefulSet.apps': workload({
      ...history,
      replicas: 1,
      podManagementPolicy: 'OrderedReady',
      updateStrategy: { type: 'RollingUpdate', rollingUpdate: { partition: 0 } },
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Retain', whenScaled: 'Retain' },
    }),
    'Job.batch': workload(
      { backoffLimit: 6, completionMode: 'NonIndexed', manualSelector: false, suspend: false },
      (spec) => fill(spec, spec.parallelism === undefined ? { parallelism: 1, completions: 1 } : {}),
    ),
    'CronJob.batch': workload({
      concurrencyPolicy: 'Allow',
      suspend: false,
      successfulJobsHistoryLimit: 3,
      failedJobsHistoryLimit: 1,
    }),
    'NetworkPolicy.networking.k8s.io': defaultNetworkPolicy,
    'RoleBinding.rbac.authorization.k8s.io': defaultBinding,
    'ClusterRoleBinding.rbac.authorization.k8s.io': defaultBinding,
  }),
);

export const applyBuiltInDefaults = (object: AnyObject): void => defaulters.get(groupKind(object))?.(object);
