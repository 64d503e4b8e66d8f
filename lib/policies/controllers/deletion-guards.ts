/** A controller that deletes by label would let all who may label an object delete it. These validators prevent that. */
import {
  type AdmissionContext,
  deny,
  type Findings,
  type Kind,
  type KubeObject,
  type Labels,
  matchesLabels,
  validate,
  warn,
} from '../../index.ts';
import { Namespace } from '../../kinds.ts';
import { requirementsOf, toSelector } from '../../kube/selectors.ts';
import { expiryOf, type Lifetime } from './expiry.ts';
import type { NamespaceScope } from './scope.ts';

export interface DeletionGuards {
  /** Present with `ttlKey` or `labels`. */
  guard?: ReturnType<typeof validate>;
  /** Present with `namespaceSelector`. */
  namespaceGuard?: ReturnType<typeof validate>;
}

interface Guarded extends NamespaceScope, Lifetime {
  name?: string;
  kind: Kind<KubeObject>;
  labels?: Labels;
  resource: { group: string; resource: string };
  isProtected(object: KubeObject): boolean;
}

const SubjectAccessReview = { apiVersion: 'authorization.k8s.io/v1', kind: 'SubjectAccessReview' };
const writes = [{ apiGroups: ['authorization.k8s.io'], resources: ['subjectaccessreviews'], verbs: ['create'] }];

async function mayDelete({ kube, userInfo }: AdmissionContext<unknown>, target: object): Promise<boolean> {
  const { username: user, uid, groups, extra } = userInfo;
  const spec = { user, uid, groups, extra, resourceAttributes: { verb: 'delete', ...target } };
  return (await kube.create({ ...SubjectAccessReview, metadata: {}, spec })).status?.allowed === true;
}

const keysOf = (labels: Labels): string[] => requirementsOf(toSelector(labels)).map(({ key }) => key);

/** Reviews an update that changes an object's time to live, or its labels. */
async function reviewExpiry(
  context: AdmissionContext<KubeObject>,
  guarded: Guarded,
  setsTtl: boolean,
): Promise<Findings> {
  const {
    kind: { kind },
    ttlKey,
    labels = {},
    resource,
  } = guarded;
  const { object, oldObject = object } = context;
  const expiresAt = (each: KubeObject): number =>
    matchesLabels(labels, each.metadata.labels) ? expiryOf(each, guarded).at : Number.POSITIVE_INFINITY;
  const { fault } = expiryOf(object, guarded);
  const warnings = fault ? [warn(fault)] : [];
  if (expiresAt(object) >= expiresAt(oldObject)) return warnings;

  const { name, namespace = kind === 'Namespace' ? name : undefined, creationTimestamp } = object.metadata;
  if (!(await mayDelete(context, { ...resource, name, namespace }))) {
    return deny(`this would have the ${kind} deleted, or deleted sooner, and you may not delete it`);
  }
  if (expiresAt(object) > Date.now()) return warnings;
  // It is easy to take a duration as counting from now.
  return setsTtl
    ? deny(
        `this ${kind} would be deleted at once: a duration in ${ttlKey} counts from ${creationTimestamp}, its creation`,
      )
    : warn(`this ${kind} is past its time to live, and will now be deleted`);
}

function objectGuard(guarded: Guarded, keys: string[]): ReturnType<typeof validate> {
  const { name, kind, ttlKey, labels, namespaces, namespaceSelector, isProtected } = guarded;
  const options = { name: name && `${name}.guard`, labels, namespaces, namespaceSelector, writes };
  // Whoever creates an object may choose its lifetime.
  return validate(kind, { ...options, operations: ['UPDATE'] }, (context) => {
    const { object, oldObject } = context;
    const changes = (map: 'labels' | 'annotations', key: string): boolean =>
      object.metadata[map]?.[key] !== oldObject?.metadata[map]?.[key];
    const setsTtl = ttlKey !== undefined && (changes('labels', ttlKey) || changes('annotations', ttlKey));
    if (!setsTtl && !keys.some((key) => changes('labels', key))) return;
    return isProtected(object) ? undefined : reviewExpiry(context, guarded, setsTtl);
  });
}

function namespaceGuard({ name, kind, namespaces, resource }: Guarded, selector: Labels): ReturnType<typeof validate> {
  const keys = keysOf(selector);
  const options = { name: name && `${name}.namespaceGuard`, labels: selector, namespaces, writes };
  return validate(Namespace, { ...options, operations: ['UPDATE'] }, async (context) => {
    const [now, before] = [context.object.metadata, context.oldObject?.metadata];
    if (keys.every((key) => now.labels?.[key] === before?.labels?.[key])) return;
    if (matchesLabels(selector, before?.labels) || !matchesLabels(selector, now.labels)) return;
    return (await mayDelete(context, { ...resource, namespace: now.name }))
      ? warn(`each ${kind.kind} in ${now.name} that is past its time to live will now be deleted`)
      : deny(`this would have ${resource.resource} in ${now.name} deleted, and you may not delete them`);
  });
}

export function deletionGuards(guarded: Guarded): DeletionGuards {
  const { ttlKey, labels = {}, namespaceSelector = {} } = guarded;
  const keys = keysOf(labels);
  return {
    guard: ttlKey || keys.length > 0 ? objectGuard(guarded, keys) : undefined,
    namespaceGuard: keysOf(namespaceSelector).length > 0 ? namespaceGuard(guarded, namespaceSelector) : undefined,
  };
}
