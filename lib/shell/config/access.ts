/** The rights of a binding: what its selections need, and its share of `shell.reads` and `shell.writes`. */
import { jsonEqual } from '../../core/json.ts';
import type { Settings } from '../../core/settings/index.ts';
import type { ProjectSettings } from '../../core/settings/load.ts';
import { sortedUnique } from '../../core/text.ts';
import { namespaceReads } from '../../events/permissions.ts';
import { type Access, type DeclaredAccess, isRule, listed, type RuleAccess } from '../../hooks/access.ts';
import { type AnyKind, groupOf, pluralOf } from '../../kube/objects.ts';
import type { Selection } from '../run/script.ts';

/** A lower-case name that only a cluster knows may be a short name, which says nothing of its resource. */
export const mayBeShortName = ({ kind, plural }: AnyKind): boolean => !plural && kind === kind.toLowerCase();

function resourcesOf(kind: AnyKind): Pick<RuleAccess, 'apiGroups' | 'resources'> {
  const group = groupOf(kind.apiVersion);
  const apiGroups = [kind.apiVersion ? group : '*'];
  if (kind.plural) return { apiGroups, resources: [kind.plural] };
  // Never the whole core group, which holds Secrets.
  if (mayBeShortName(kind) && group) return { apiGroups, resources: ['*'] };
  const mayBePlural = kind.kind.endsWith('s') ? [kind.kind.toLowerCase()] : [];
  return { apiGroups, resources: sortedUnique([pluralOf(kind), ...mayBePlural]) };
}

export function selectionReads({ kind, filter }: Selection, verbs: string[]): RuleAccess[] {
  const rule = { ...resourcesOf(kind), verbs, resourceNames: filter.names };
  return [
    ...(filter.namespaces ?? [undefined]).map((namespace) => ({ ...rule, namespace })),
    ...(filter.namespaceSelector ? [{ apiGroups: [''], resources: ['namespaces'], verbs }] : []),
    ...namespaceReads(kind, filter),
  ];
}

export function touches(access: Access, kind: AnyKind): boolean {
  const { apiGroups, resources } = isRule(access) ? access : resourcesOf({ ...access, plural: pluralOf(access) });
  return (
    listed(apiGroups, groupOf(kind.apiVersion)) &&
    listed(
      resources.map((path) => path.split('/')[0] ?? ''),
      pluralOf(kind),
    )
  );
}

export interface Share {
  /** What the binding needs whatever the settings say. */
  own: Access[];
  mayWrite: boolean;
  /** Leaves entries of the settings out. */
  except?(access: Access): boolean;
}

function accessUnder({ shell }: Settings, { own, mayWrite, except }: Share): DeclaredAccess {
  const share = (all: Access[]): Access[] => all.filter((access) => !except?.(access));
  return { reads: [...own, ...share(shell.reads)], writes: mayWrite ? share(shell.writes) : [] };
}

/** The hook's `reads` and `writes`, and what replaces them in clusters that override `shell`. */
export function accessOf(
  { settings, clusters }: ProjectSettings,
  share: Share,
): { access: DeclaredAccess; accessByCluster?: Record<string, DeclaredAccess> } {
  const overriding = clusters.filter(({ shell }) => !jsonEqual(shell, settings.shell));
  const byCluster = overriding.map((each) => [each.cluster.name, accessUnder(each, share)]);
  return {
    access: accessUnder(settings, share),
    accessByCluster: byCluster.length > 0 ? Object.fromEntries(byCluster) : undefined,
  };
}
