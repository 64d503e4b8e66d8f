/** Predicts the Pod that a workload's controller would create, so that Pod validators can check a template. */
import { cloneJson, jsonEqual } from '../core/json.ts';
import type { AdmissionRequest, UserInfo } from '../hooks/admission.ts';
import { completePod } from '../kube/built-in-defaults.ts';
import type { AnyObject } from '../kube/objects.ts';
import { fieldAsWritten } from './field-path.ts';

const templateOf = (workload: AnyObject | null | undefined): Partial<AnyObject> | undefined =>
  (workload?.spec?.jobTemplate ?? workload)?.spec?.template;

/** The workload's own path for a field of the Pod that was predicted from it. */
export function workloadField(field: string, pod: AnyObject, workload: AnyObject): string {
  const template = workload.spec?.jobTemplate ? 'spec.jobTemplate.spec.template' : 'spec.template';
  // The Pod has its workload's name and namespace.
  return /^metadata\.name(space)?$/.test(field)
    ? field
    : `${template}.${fieldAsWritten(field, pod, templateOf(workload))}`;
}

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
 * `podRequestOf` predicts them all, but for a DaemonSet's node affinity and the service account's token volume.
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

function addControllerFields(pod: AnyObject, workload: AnyObject): void {
  const { apiVersion, kind } = workload;
  const { name } = pod.metadata;
  setOwner(pod, apiVersion, kind, name);
  if (kind === 'Deployment') {
    setOwner(pod, apiVersion, 'ReplicaSet', `${name}-${generated}`);
    addLabels(pod, { 'pod-template-hash': generated });
  } else if (kind === 'DaemonSet') addDaemonSetFields(pod);
  else if (kind === 'StatefulSet') addStatefulSetFields(pod, workload);
  else if (kind === 'Job') addJobFields(pod, name);
  else if (kind === 'CronJob') addJobFields(pod, `${name}-${generated}`);
}

const controllerNames: Record<string, string> = {
  Deployment: 'replicaset',
  ReplicationController: 'replication',
  DaemonSet: 'daemon-set',
  CronJob: 'job',
};

/** The user who creates the Pods of a kind of workload. */
const controllerOf = (kind: string): UserInfo => ({
  username: `system:serviceaccount:kube-system:${controllerNames[kind] ?? kind.toLowerCase()}-controller`,
  groups: ['system:serviceaccounts', 'system:serviceaccounts:kube-system', 'system:authenticated'],
});

/**
 * The request that would create a Pod of a workload. Undefined if its template has not changed. The Pod has the
 * workload's name, as its own cannot be known.
 */
export function podRequestOf(request: AdmissionRequest, limitRanges?: AnyObject[]): AdmissionRequest | undefined {
  const { uid, namespace, object: workload } = request;
  const template = templateOf(workload);
  if (!workload || !template || jsonEqual(template, templateOf(request.oldObject))) return undefined;
  const { metadata, spec = {} } = cloneJson(template);
  const name = workload.metadata.name ?? '';
  const object = { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name, namespace }, spec };
  addControllerFields(object, workload);
  completePod(object, limitRanges);
  const userInfo = controllerOf(workload.kind);
  // No Pod is being created, so it is a dry run, in which hooks must have no side effects.
  return { ...podCreation, uid, name, namespace, userInfo, object, oldObject: null, dryRun: true };
}
