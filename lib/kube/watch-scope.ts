/** Lists a watch's or a snapshot's objects in a way that its narrowed RBAC rules allow. */
import type { KubeClient } from './client.ts';
import { hasCode } from './errors.ts';
import { Namespace } from './kinds.ts';
import type { ListFilter } from './list.ts';
import type { AnyKind } from './objects.ts';
import { fieldRequirements } from './selectors.ts';

/** Where a hook looks. These options also narrow its RBAC rules. */
export interface WatchScope {
  namespaces?: string[];
  names?: string[];
}

export const namespacesOf = (kind: AnyKind, { namespaces }: WatchScope): (string | undefined)[] =>
  kind.namespaced !== false && namespaces ? [...new Set(namespaces)] : [undefined];

/** The lists that cover a selection. */
export function filtersOf(kind: AnyKind, options: WatchScope & Omit<ListFilter, 'namespace'>): ListFilter[] {
  const { labels, fields = [] } = options;
  const named = [...new Set(options.names ?? [undefined])].map((name) => [
    ...fieldRequirements(fields),
    ...(name === undefined ? [] : [{ field: 'metadata.name', value: name }]),
  ]);
  return namespacesOf(kind, options).flatMap((namespace) => named.map((fields) => ({ namespace, labels, fields })));
}

/** The function has no permissions in one of the namespaces that a hook names. */
export class NamespaceForbidden extends Error {
  isBeingDeleted = false;
}

/** Rethrows `error` unless its namespace is gone. Our Role is deleted with a namespace, so that gives 403, not 404. */
export async function unlessNamespaceIsGone(
  client: KubeClient,
  name: string | undefined,
  error: unknown,
): Promise<void> {
  if (!name || !hasCode(error, 403)) throw error;
  const namespace = await client.get(Namespace, { name }).catch((failure) => {
    throw hasCode(failure, 403) ? error : failure;
  });
  if (!namespace) return;
  const isBeingDeleted = Boolean(namespace.metadata.deletionTimestamp);
  const advice = isBeingDeleted
    ? 'it is being deleted, and its Role went first; if a finalizer of this hook holds it up, remove that by hand'
    : 'run "podless install", as is needed whenever that namespace is created again';
  throw Object.assign(new NamespaceForbidden(`forbidden in the namespace ${name}: ${advice}`), { isBeingDeleted });
}
