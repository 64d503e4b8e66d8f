/** Updates that no hook reviews, because denying one would stall the cluster and protect nothing. */
import { jsonEqual } from '../core/json.ts';
import { functionGroup, serviceAccountUser } from '../core/names.ts';
import type { AdmissionRequest, UserInfo } from '../hooks/admission.ts';
import type { AnyObject } from '../kube/objects.ts';

/** The service accounts, in kube-system, of the built-in controllers that keep records in other objects' metadata. */
const controllers = [
  ...['deployment', 'replicaset', 'replication', 'statefulset', 'daemon-set', 'job', 'cronjob', 'namespace'],
  ...['node', 'ttl', 'service', 'attachdetach', 'expand', 'pv-protection', 'pvc-protection', 'resource-claim'],
];

/** Matches the users of kube-controller-manager. It means the same in JavaScript and in CEL. */
export const controlPlaneUsers = new RegExp(
  '^system:(kube-controller-manager|serviceaccount:kube-system:' +
    `((${controllers.join('|')})-controller|generic-garbage-collector|persistent-volume-binder))$`,
);

export const isControlPlane = ({ username = '' }: UserInfo): boolean => controlPlaneUsers.test(username);

const isEventsFunction = ({ username, groups = [] }: UserInfo, project: string): boolean =>
  username === serviceAccountUser(project, 'events') || groups.includes(functionGroup(project, 'events'));

/** The annotations in which controllers keep their records. Others, they may be copying from a user's object. */
const controllerAnnotation =
  /^((deployment|pv|volume|volume\.beta|node\.alpha)\.kubernetes\.io\/|deprecated\.daemonset\.template\.generation$)/;

function without(object: AnyObject, fields: string[]): object {
  const ignored = [...fields, 'managedFields', 'resourceVersion'];
  return { ...object, metadata: { ...object.metadata, ...Object.fromEntries(ignored.map((key) => [key, undefined])) } };
}

/** A request that changes nothing at all does not count: a hook may be there to refuse its user. */
const changesOnly = (now: AnyObject, before: AnyObject, fields: string[]): boolean =>
  fields.some((field) => !jsonEqual(Reflect.get(now.metadata, field), Reflect.get(before.metadata, field))) &&
  jsonEqual(without(now, fields), without(before, fields));

const isSubset = (now: unknown[] = [], before: unknown[] = []): boolean =>
  now.every((item) => before.some((old) => jsonEqual(item, old)));

const otherAnnotations = ({ metadata }: AnyObject): object =>
  Object.fromEntries(Object.entries(metadata.annotations ?? {}).filter(([key]) => !controllerAnnotation.test(key)));

const references = ['finalizers', 'ownerReferences'] as const;

/** Whether an update does nothing but remove finalizers or owner references. */
export function isRemoval({ operation, object: now, oldObject: before }: AdmissionRequest): boolean {
  if (operation !== 'UPDATE' || !now?.metadata || !before?.metadata) return false;
  const onlyRemoves = references.every((field) => isSubset(now.metadata[field], before.metadata[field]));
  return onlyRemoves && changesOnly(now, before, [...references]);
}

/**
 * Whether an update does nothing but one of these:
 * - The project's `events` function changes finalizers.
 * - A built-in controller changes finalizers, owner references or its own annotations.
 */
export function isBookkeeping(request: AdmissionRequest, project: string): boolean {
  const { operation, object: now, oldObject: before, userInfo } = request;
  if (operation !== 'UPDATE' || !now?.metadata || !before?.metadata) return false;
  if (isControlPlane(userInfo)) {
    const fields = [...references, 'annotations'];
    return changesOnly(now, before, fields) && jsonEqual(otherAnnotations(now), otherAnnotations(before));
  }
  return isEventsFunction(userInfo, project) && changesOnly(now, before, ['finalizers']);
}
