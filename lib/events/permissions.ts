import { type Access, isRule, type KindAccess, type RuleAccess } from '../hooks/access.ts';
import type { Described } from '../hooks/definition.ts';
import type { EventHook, WatchHook } from '../hooks/events.ts';
import { Namespace } from '../kube/kinds.ts';
import { type AnyKind, groupOf, pluralOf } from '../kube/objects.ts';
import { namespacesOf, type WatchScope } from '../kube/watch-scope.ts';
import { roleHoldRule } from './role-holds.ts';

function within(of: AnyKind, scope: WatchScope): KindAccess[] {
  const { apiVersion, kind, plural, namespaced } = of;
  return namespacesOf(of, scope).flatMap((namespace) =>
    (scope.names ?? [undefined]).map((name) => ({ apiVersion, kind, plural, namespaced, namespace, name })),
  );
}

/** The reads that `unlessNamespaceIsGone` makes. */
export const namespaceReads = (kind: AnyKind, scope: WatchScope): RuleAccess[] =>
  namespacesOf(kind, scope).flatMap((name) =>
    name ? { apiGroups: [''], resources: ['namespaces'], verbs: ['get'], resourceNames: [name] } : [],
  );

/** An owner in a namespace can own only what is in that namespace. */
export const ownedScope = (owner: AnyKind, { namespaces }: WatchScope): WatchScope =>
  owner.namespaced === false ? {} : { namespaces };

function writesOf({ kind, options }: Described<WatchHook>): Access[] {
  const namespaces = namespacesOf(kind, options);
  const events = { apiGroups: [''], resources: ['events'], verbs: ['get', 'create', 'patch'] };
  const patch = { apiGroups: [groupOf(kind.apiVersion)], resources: [pluralOf(kind)], verbs: ['patch'] };
  return [
    // The Events of a cluster-scoped object go to `default`.
    ...(kind.namespaced === false ? ['default'] : namespaces).map((namespace) => ({ ...events, namespace })),
    ...(options.finalizer ? namespaces : []).map((namespace) => ({
      ...patch,
      resourceNames: options.names,
      namespace,
    })),
  ];
}

/** Each of a hook's `references` is watched by a hook of its own, which may read what that hook may. */
export function referenceWatches({ name, file, kind, options }: Described<WatchHook>): Described<WatchHook>[] {
  const reads = [
    ...(options.reads ?? []),
    ...(options.writes ?? []).filter((access) => !isRule(access)),
    ...within(kind, options),
  ];
  return (options.references ?? []).map(({ kind: other, map: _map, ...filters }, index) => ({
    type: 'watch',
    name: `${name}/references/${index}`,
    file,
    kind: other,
    options: {
      ...filters,
      namespaces: filters.namespaces ?? ownedScope(kind, options).namespaces,
      reads,
      delivery: 'latest',
    },
  }));
}

/** What the engine needs for a binding, beyond the hook's own `reads` and `writes`. Reads are get, list and watch. */
export function impliedAccess(hook: Described<EventHook>, project: string): { reads: Access[]; writes: Access[] } {
  if (hook.type !== 'watch') return { reads: [], writes: [] };
  const { kind, options } = hook;
  const referenced = referenceWatches(hook).map((watch) => impliedAccess(watch, project));
  const reads = [
    ...referenced.flatMap(({ reads }) => reads),
    ...within(kind, options),
    ...(options.owns ?? []).flatMap((owned) => within(owned, ownedScope(kind, options))),
    ...(options.namespaceSelector && kind.namespaced !== false ? [Namespace] : []),
    ...namespaceReads(kind, options),
  ];
  const holds = options.finalizer && options.namespaces ? [roleHoldRule(project)] : [];
  return { reads, writes: [...writesOf(hook), ...holds, ...referenced.flatMap(({ writes }) => writes)] };
}
