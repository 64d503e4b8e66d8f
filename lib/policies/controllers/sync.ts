import * as z from 'zod/mini';
import {
  type AnyObject,
  type HookContext,
  type Kind,
  type KubeObject,
  PublicError,
  referenced,
  watch,
} from '../../index.ts';
import { ConfigMap, Namespace, Secret } from '../../kinds.ts';
import { checkOptions, flag, oneOf } from '../options.ts';
import { keep, remove } from './managed.ts';
import {
  type ControllerOptions,
  controllerOptionNames,
  holdsState,
  includesNamespace,
  type NamespaceScope,
  namespaceName,
  scopeSchemas,
} from './scope.ts';

/** The options of `syncAcrossNamespaces`, with some of those of `watch`. */
export interface SyncOptions extends ControllerOptions, NamespaceScope {
  /** The Secret or ConfigMap to copy, as in `{ ...Secret, namespace: 'platform', name: 'regcred' }`. */
  source: Kind<KubeObject> & { namespace: string; name: string };
  /** Takes over an object of the same name that someone else made. Default: false. */
  adopt?: boolean;
}

const warningIntervalMs = 5 * 60_000;

/** Labels and annotations are left behind. They may hold the values, or claim the object for a deploy tool. */
function copyOf({ apiVersion, kind, metadata, type, data, binaryData, immutable }: AnyObject): AnyObject {
  // Kubernetes would fill each copy with a token of the other namespace's service account.
  if (type === 'kubernetes.io/service-account-token')
    throw new PublicError("a service account's token is never copied");
  return { apiVersion, kind, metadata: { name: metadata.name }, type, data, binaryData, immutable };
}

/**
 * Keeps a copy of one Secret or ConfigMap in other namespaces, under the same name.
 *
 * @example
 * export const regcred = syncAcrossNamespaces({
 *   source: { ...Secret, namespace: 'platform', name: 'regcred' },
 *   namespaceSelector: { team: 'payments' },
 * });
 */
export function syncAcrossNamespaces(given: SyncOptions): ReturnType<typeof watch> {
  const nameHelp = 'expected the name of one object';
  const sourceSchema = z.looseObject(
    {
      apiVersion: oneOf(['v1']),
      kind: oneOf(['Secret', 'ConfigMap']),
      namespace: namespaceName(),
      name: z.string(nameHelp).check(z.regex(/^[a-z\d][a-z\d.-]*$/, nameHelp)),
    },
    "expected an object such as { ...Secret, namespace: 'platform', name: 'regcred' }",
  );
  checkOptions(
    'syncAcrossNamespaces',
    given,
    { source: sourceSchema, adopt: flag(), ...scopeSchemas() },
    controllerOptionNames,
  );
  const { source, adopt = false, namespaces, namespaceSelector, excludeNamespaces, ...options } = given;
  if (!namespaces && !namespaceSelector) {
    throw new Error('syncAcrossNamespaces: expected namespaces or namespaceSelector; the selector {} stands for all');
  }
  const kind: Kind<KubeObject> = source.kind === 'Secret' ? Secret : ConfigMap;
  const { name } = source;

  // Watching and writing by name keeps the function from reading any other Secret. `kube` gets a copy of Namespace, so
  // that the prefilter compiler can take that kind as a constant for other hooks in the same file.
  const sameName = referenced(kind, { names: [name] }, async ({ object: { metadata }, kube }) =>
    metadata.namespace === source.namespace
      ? (await kube.list({ ...Namespace })).map((namespace) => namespace.metadata)
      : [{ name: metadata.namespace ?? '' }],
  );
  const writes = [{ ...kind, name }, ...(options.writes ?? [])];

  // The hook runs for each namespace, and one warning will do for them all.
  let quietUntil = 0;
  function warnOfNoSource(log: HookContext['log']): void {
    if (Date.now() < quietUntil) return;
    quietUntil = Date.now() + warningIntervalMs;
    log.warn(`the source, ${source.kind} ${source.namespace}/${name}, does not exist, so no namespace has a copy`);
  }

  return watch(
    Namespace,
    { wake: true, resync: '10m', ...options, references: [sameName], writes },
    async (context) => {
      if (context.type === 'Deleted' || context.object.metadata.deletionTimestamp) return;
      const { object: namespace, kube } = context;
      if (namespace.metadata.name === source.namespace) return;
      const isTarget = includesNamespace(given, namespace) && !holdsState(given, namespace.metadata.name);
      const original = isTarget && (await kube.get(kind, { name, namespace: source.namespace }));
      if (original) return keep(context, copyOf(original), adopt);
      if (isTarget) warnOfNoSource(context.log);
      const copy = await kube.get(kind, { name, namespace: namespace.metadata.name });
      if (copy) await remove(context, copy);
    },
  );
}
