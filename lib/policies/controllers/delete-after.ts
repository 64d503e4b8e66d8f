import * as z from 'zod/mini';
import { labelKeyPattern } from '../../core/names.ts';
import { type Kind, type KubeObject, type WatchOptions, watch } from '../../index.ts';
import { groupOf } from '../../kube/objects.ts';
import { checkOptions } from '../options.ts';
import { type DeletionGuards, deletionGuards } from './deletion-guards.ts';
import { expiryOf, type Lifetime, msOf } from './expiry.ts';
import {
  type ControllerOptions,
  controllerOptionNames,
  holdsState,
  includesName,
  type NamespaceScope,
  scopeSchemas,
} from './scope.ts';

/** The options of `deleteAfter`, with some of those of `watch`. */
export interface DeleteAfterOptions
  extends ControllerOptions,
    NamespaceScope,
    Lifetime,
    Pick<WatchOptions, 'labels' | 'fields'> {
  /** A custom kind needs its `plural`, so that the function can be permitted to delete, and nothing more. */
  kind: Kind<KubeObject>;
}

/** The hook that deletes, and the validators that keep those who may not delete an object from making it expire. */
export type DeleteAfterHooks = { delete: ReturnType<typeof watch> } & DeletionGuards;

function checkDeleteAfter(given: DeleteAfterOptions): void {
  const keyHelp = 'expected the key of a label or annotation, such as example.com/ttl';
  const plural = z.string('expected the name of the resource, such as certificates');
  checkOptions(
    'deleteAfter',
    given,
    {
      kind: z.looseObject({ apiVersion: z.string(), kind: z.string(), plural }, 'expected a kind, such as Job'),
      ttlKey: z.optional(z.string(keyHelp).check(z.regex(labelKeyPattern, keyHelp))),
      maxAge: z.optional(
        z.custom(
          (age) => ['string', 'number'].includes(typeof age) && msOf(age) > 0,
          'expected seconds, or a duration such as 12h or 7d',
        ),
      ),
      ...scopeSchemas(),
    },
    [...controllerOptionNames, 'labels', 'fields'],
  );
  if (!given.ttlKey && !given.maxAge) throw new Error('deleteAfter: expected ttlKey, maxAge or both');
  // A setting that turns out to be undefined must not come to mean every object in the cluster.
  if (given.maxAge && !given.labels && !given.fields && !given.namespaces && !given.namespaceSelector) {
    throw new Error(
      'deleteAfter: maxAge: expected labels, fields, namespaces or namespaceSelector; labels: {} stands for all objects',
    );
  }
}

/**
 * Deletes objects once their time to live is over, or at a fixed age.
 *
 * @example
 * export const previews = deleteAfter({ kind: Namespace, labels: { env: 'preview' }, ttlKey: 'example.com/ttl', maxAge: '14d' });
 */
export function deleteAfter(given: DeleteAfterOptions): DeleteAfterHooks {
  checkDeleteAfter(given);
  const { kind, ttlKey, maxAge, excludeNamespaces, name, ...options } = given;
  const { apiVersion, plural = '' } = kind;
  const group = groupOf(apiVersion);
  const deletes = { apiGroups: [group], resources: [plural], verbs: ['delete'] };
  const writes = [
    ...(options.namespaces ?? [undefined]).map((namespace) => ({ ...deletes, namespace })),
    ...(options.writes ?? []),
  ];
  const isNamespace = apiVersion === 'v1' && kind.kind === 'Namespace';

  function isProtected({ metadata }: KubeObject): boolean {
    const namespace = isNamespace ? metadata.name : metadata.namespace;
    if (namespace === undefined) return false;
    return (isNamespace && namespace === 'default') || !includesName(given, namespace) || holdsState(given, namespace);
  }

  const watching = { resync: '1h', ...options, name: name && `${name}.delete`, writes };
  const deleter = watch(kind, watching, async ({ type, object, kube, log, recordEvent, requeueAfter }) => {
    if (type === 'Deleted' || object.metadata.deletionTimestamp || isProtected(object)) return;
    const { at, fault } = expiryOf(object, given);
    if (fault) await recordEvent({ type: 'Warning', reason: 'InvalidTTL', message: fault });
    const leftMs = at - Date.now();
    if (leftMs === Number.POSITIVE_INFINITY) return;
    if (leftMs > 0) return requeueAfter(leftMs / 1000);
    // If it has changed since it was read, perhaps to live longer, that change runs the hook again.
    const { name, namespace, uid, resourceVersion } = object.metadata;
    // With a copy of the kind, the prefilter compiler can see that the guards' own never changes.
    if (await kube.delete({ ...kind }, { name, namespace, uid }, { ifVersion: resourceVersion })) {
      log.info(
        `deleted ${kind.kind} ${namespace ? `${namespace}/` : ''}${name}, which expired at ${new Date(at).toISOString()}`,
      );
    }
  });
  return {
    delete: deleter,
    ...deletionGuards({ ...given, resource: { group, resource: plural }, isProtected }),
  };
}
