/** A binding's permissions: what its selections need, and the entries of `shell.reads` and `shell.writes` that it gets. */
import { jsonEqual } from '../../core/json.ts';
import type { Settings } from '../../core/settings/index.ts';
import type { ProjectSettings } from '../../core/settings/load.ts';
import { sortedUnique } from '../../core/text.ts';
import { namespaceReads } from '../../events/permissions.ts';
import { type Access, type DeclaredAccess, isRule, listed, type RuleAccess } from '../../hooks/access.ts';
import { type AnyKind, groupOf, pluralOf } from '../../kube/objects.ts';
import type { Selection } from '../run/script.ts';

/** An unknown kind in lower case may be a short name, from which the resource's name cannot be guessed. */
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

export function coversKind(access: Access, kind: AnyKind): boolean {
  const { apiGroups, resources } = isRule(access) ? access : resourcesOf({ ...access, plural: pluralOf(access) });
  const plurals = resources.map((path) => path.split('/')[0] ?? '');
  return listed(apiGroups, groupOf(kind.apiVersion)) && listed(plurals, pluralOf(kind));
}

export interface AccessRequest {
  /** What the binding needs whatever the settings say. */
  required?: Access[];
  mayWrite: boolean;
  /** Selects entries of the settings that the binding must not get. */
  exclude?(access: Access): boolean;
}

function accessUnder({ shell }: Settings, { required = [], mayWrite, exclude }: AccessRequest): DeclaredAccess {
  const granted = (all: Access[]): Access[] => all.filter((access) => !exclude?.(access));
  return { reads: [...required, ...granted(shell.reads)], writes: mayWrite ? granted(shell.writes) : [] };
}

/** The hook's `reads` and `writes`, and what replaces them in clusters that override `shell`. */
export function accessOf(
  { settings, clusters }: ProjectSettings,
  request: AccessRequest,
): { access: DeclaredAccess; accessByCluster?: Record<string, DeclaredAccess> } {
  const overriding = clusters.filter(({ shell }) => !jsonEqual(shell, settings.shell));
  const byCluster = overriding.map((each) => [each.cluster.name, accessUnder(each, request)]);
  return {
    access: accessUnder(settings, request),
    accessByCluster: byCluster.length > 0 ? Object.fromEntries(byCluster) : undefined,
  };
}
