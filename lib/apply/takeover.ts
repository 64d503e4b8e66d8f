/** Server-side apply removes a field only when its last manager drops it, so we take over from earlier deploy tools. */
import { cloneJson } from '../core/json.ts';
import { fieldManager } from '../core/names.ts';
import { ignoring } from '../kube/errors.ts';
import { type AnyObject, type KubeObject, lastAppliedAnnotation, type ManagedFieldsEntry } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { fieldsOf, members, ownEntry, removeField, subsetAt, union } from './managed-fields.ts';
import type { ConflictRule } from './plan.ts';

const deployManagers = new Set(['kubectl', 'kubectl-client-side-apply', 'kubectl-last-applied', 'kluctl']);
const lastAppliedKeys = ['f:metadata', 'f:annotations', `f:${lastAppliedAnnotation}`];

export const replaceManager = (project: string): string => `${fieldManager(project)}:replace`;

/** The entries to take over. Those of `kubectl create`, `label`, `annotate`, `patch` and `rollout` are left alone. */
export function inheritedEntries(live: KubeObject, project: string, rules: ConflictRule[] = []): ManagedFieldsEntry[] {
  // Inheriting a field would hide the conflict that an `ignore` rule is meant to yield.
  const leavesEdits = rules.some(({ action }) => action === 'ignore');
  const isAdopted = leavesEdits && ownEntry(live, project);
  return (live.metadata.managedFields ?? []).filter((entry) => {
    const { manager = '', subresource } = entry;
    if (subresource) return false;
    if (manager === replaceManager(project)) return true;
    if (manager === 'kubectl-edit') return !leavesEdits;
    if (manager === 'before-first-apply') return Boolean(subsetAt(fieldsOf(entry), lastAppliedKeys));
    return deployManagers.has(manager) && !isAdopted;
  });
}

/** Merges the inherited entries into our own, so that the next apply removes what the manifest lacks. */
export async function takeOver<T extends KubeObject>(run: Run, live: T, rules?: ConflictRule[]): Promise<T> {
  const { client, settings } = run;
  const inherited = inheritedEntries(live, settings.name, rules);
  if (inherited.length === 0 || client.api.scope.dryRun) return live;
  const own = ownEntry(live, settings.name);
  const merged = own ? [own, ...inherited] : inherited;
  const entry = {
    ...merged[0],
    manager: fieldManager(settings.name),
    operation: 'Apply',
    fieldsV1: merged.map(fieldsOf).reduce(union),
  };
  const others = (live.metadata.managedFields ?? []).filter((other) => !merged.includes(other));
  const patch: object[] = [
    { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion },
    { op: 'replace', path: '/metadata/managedFields', value: [entry, ...others] },
  ];
  if (live.metadata.annotations?.[lastAppliedAnnotation] !== undefined) {
    patch.push({ op: 'remove', path: `/metadata/annotations/${lastAppliedAnnotation.replace('/', '~1')}` });
  }
  return (await client.patch({ apiVersion: live.apiVersion, kind: live.kind }, live.metadata, patch)) as T;
}

/** A dry run stores no takeover, so what it would remove is worked out here. The server then fills in its defaults. */
export async function previewTakeover(run: Run, reply: AnyObject, inherited: ManagedFieldsEntry[]): Promise<AnyObject> {
  const staying = (reply.metadata.managedFields ?? []).filter((entry) => !inherited.includes(entry));
  const kept = staying.map(fieldsOf).reduce(union, {});
  const object = cloneJson(reply);
  for (const keys of members(inherited.map(fieldsOf).reduce(union)))
    if (!subsetAt(kept, keys)) removeField(object, keys);
  return (await run.client.replace(object).catch(ignoring(403, 409, 422))) ?? object;
}
