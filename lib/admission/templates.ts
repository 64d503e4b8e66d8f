/** Predicts the Pod that a workload's controller would create, so that Pod validators can check a template. */
import { cloneJson, isRecord, jsonEqual } from '../core/json.ts';
import type { AdmissionRequest, UserInfo } from '../hooks/admission.ts';
import { type AnyObject, groupKind } from '../kube/objects.ts';
import { childOf, fieldAsWritten, parseField } from './field-path.ts';

/** A Pod template, and the field of its workload that holds it. */
export interface Template {
  field: string;
  value: Partial<AnyObject>;
}

/** The values at a path, in which `[*]` stands for each item of a list or a map. */
function valuesAt(parent: unknown, [key, ...rest]: string[], field = ''): Template[] {
  if (key === undefined) return isRecord(parent) ? [{ field, value: parent }] : [];
  if (key !== '*') return valuesAt(childOf(parent, key), rest, field ? `${field}.${key}` : key);
  const items = typeof parent === 'object' ? Object.entries(parent ?? {}) : [];
  return items.flatMap(([index, item]) => valuesAt(item, rest, `${field}[${index}]`));
}

/** The templates that a request adds or changes. `path` is for a custom workload. */
export function changedTemplates({ object, oldObject }: AdmissionRequest, path?: string): Template[] {
  const steps = parseField(path ?? (object?.spec?.jobTemplate ? 'spec.jobTemplate.spec.template' : 'spec.template'));
  const before = new Map(valuesAt(oldObject, steps).map(({ field, value }) => [field, value]));
  // A custom workload that takes its template from elsewhere, as a Rollout can, may hold an empty one.
  const isUsed = ({ spec }: Template['value']): boolean => !path || spec?.containers?.length > 0;
  return valuesAt(object, steps).filter(({ field, value }) => isUsed(value) && !jsonEqual(value, before.get(field)));
}

/** The workload's own path for a field of the Pod that was predicted from it. The two share a name and a namespace. */
export const workloadField = (field: string, pod: AnyObject, template: Template): string =>
  /^metadata\.name(space)?$/.test(field) ? field : `${template.field}.${fieldAsWritten(field, pod, template.value)}`;

export const podCreation: AdmissionRequest = {
  uid: '',
  kind: { group: '', version: 'v1', kind: 'Pod' },
  resource: { group: '', version: 'v1', resource: 'pods' },
  namespace: 'default',
  operation: 'CREATE',
  userInfo: {},
};

/**
 * The fields that a Pod may get from its controller or the API server, where its template has none or another value.
 * All are predicted, but for a DaemonSet's node affinity and the service account's token volume. What `podAfterPlugins`
 * takes from other objects is not listed, as a webhook reads those only once a hook has a finding.
 */
export const podOnlyFields = [
  ...['name', 'generateName', 'namespace', 'labels', 'ownerReferences'].map((field) => `metadata.${field}`),
  ...['serviceAccountName', 'serviceAccount', 'priority', 'preemptionPolicy', 'tolerations'].map(
    (field) => `spec.${field}`,
  ),
  ...['enableServiceLinks', 'hostname', 'subdomain', 'volumes', 'affinity'].map((field) => `spec.${field}`),
  ...['containers', 'initContainers'].flatMap((list) =>
    ['resources', 'ports.hostPort', 'volumeMounts'].map((field) => `spec.${list}.${field}`),
  ),
];

/** Stands for a hash, uid or suffix that only the controller knows. */
const generated = 'xxxxx';

function addLabels({ metadata }: AnyObject, labels: Record<string, string>): void {
  metadata.labels = { ...labels, ...metadata.labels };
}

function setOwner({ metadata }: AnyObject, apiVersion: string, kind: string, name: string): void {
  metadata.generateName = `${name}-`;
  metadata.ownerReferences = [{ apiVersion, kind, name, uid: generated, controller: true, blockOwnerDeletion: true }];
}

function addJobFields(pod: AnyObject, job: string): void {
  setOwner(pod, 'batch/v1', 'Job', job);
  for (const prefix of ['', 'batch.kubernetes.io/']) {
    addLabels(pod, { [`${prefix}job-name`]: job, [`${prefix}controller-uid`]: generated });
  }
}

function addDaemonSetFields(pod: AnyObject): void {
  addLabels(pod, { 'controller-revision-hash': generated, 'pod-template-generation': '1' });
  const taints = {
    NoExecute: ['not-ready', 'unreachable'],
    NoSchedule: [
      ...['disk-pressure', 'memory-pressure', 'pid-pressure', 'unschedulable'],
      ...(pod.spec.hostNetwork ? ['network-unavailable'] : []),
    ],
  };
  const added = Object.entries(taints).flatMap(([effect, names]) =>
    names.map((name) => ({ key: `node.kubernetes.io/${name}`, operator: 'Exists', effect })),
  );
  const isReplaced = (own: Record<string, unknown>): boolean =>
    added.some(({ key, operator, effect }) => own.key === key && own.operator === operator && own.effect === effect);
  pod.spec.tolerations = [...(pod.spec.tolerations ?? []).filter((own: never) => !isReplaced(own)), ...added];
}

function addStatefulSetFields(pod: AnyObject, { spec }: AnyObject): void {
  const index = String(spec.ordinals?.start ?? 0);
  const hostname = `${pod.metadata.name}-${index}`;
  addLabels(pod, {
    'controller-revision-hash': generated,
    'statefulset.kubernetes.io/pod-name': hostname,
    'apps.kubernetes.io/pod-index': index,
  });
  Object.assign(pod.spec, { hostname }, spec.serviceName ? { subdomain: spec.serviceName } : {});
  const claims: string[] = (spec.volumeClaimTemplates ?? []).map(({ metadata }: AnyObject) => metadata.name);
  if (claims.length === 0) return;
  pod.spec.volumes = [
    ...claims.map((name) => ({ name, persistentVolumeClaim: { claimName: `${name}-${hostname}` } })),
    ...(pod.spec.volumes ?? []).filter(({ name }: { name: string }) => !claims.includes(name)),
  ];
}

/** The label in which each kind that owns ReplicaSets puts the hash that ends their names. */
export const templateHashLabels = new Map([
  ['Deployment.apps', 'pod-template-hash'],
  ['Rollout.argoproj.io', 'rollouts-pod-template-hash'],
]);

function addControllerFields(pod: AnyObject, workload: AnyObject): void {
  const kind = groupKind(workload);
  const { name } = pod.metadata;
  setOwner(pod, workload.apiVersion, workload.kind, name);
  const hashLabel = templateHashLabels.get(kind);
  if (hashLabel) {
    setOwner(pod, 'apps/v1', 'ReplicaSet', `${name}-${generated}`);
    addLabels(pod, { [hashLabel]: generated });
  } else if (kind === 'DaemonSet.apps') addDaemonSetFields(pod);
  else if (kind === 'StatefulSet.apps') addStatefulSetFields(pod, workload);
  else if (kind === 'Job.batch') addJobFields(pod, name);
  else if (kind === 'CronJob.batch') addJobFields(pod, `${name}-${generated}`);
}

const controllerNames: Record<string, string> = {
  'Deployment.apps': 'replicaset',
  'Rollout.argoproj.io': 'replicaset',
  'ReplicaSet.apps': 'replicaset',
  'StatefulSet.apps': 'statefulset',
  'DaemonSet.apps': 'daemon-set',
  'Job.batch': 'job',
  'CronJob.batch': 'job',
  ReplicationController: 'replication',
};

/** The user who creates the Pods of a workload. For an operator, all that is known is that it has a service account. */
function controllerOf(workload: AnyObject): UserInfo {
  const controller = controllerNames[groupKind(workload)];
  const [namespace, name] = controller ? ['kube-system', `${controller}-controller`] : [generated, generated];
  return {
    username: `system:serviceaccount:${namespace}:${name}`,
    groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'],
  };
}

/**
 * The request by which a workload's controller would create a Pod, before the API server's defaults. Undefined if no
 * template has changed. The Pod has the workload's name, as its own cannot be known.
 */
export function podRequestOf(
  request: AdmissionRequest,
  template = changedTemplates(request)[0],
): AdmissionRequest | undefined {
  const { uid, namespace, object: workload } = request;
  if (!workload || !template) return undefined;
  const { metadata, spec = {} } = cloneJson(template.value);
  const name = workload.metadata.name ?? '';
  const object = { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name, namespace }, spec };
  addControllerFields(object, workload);
  const userInfo = controllerOf(workload);
  // No Pod is being created, so it is a dry run, in which hooks must have no side effects.
  return { ...podCreation, uid, name, namespace, userInfo, object, oldObject: null, dryRun: true };
}
