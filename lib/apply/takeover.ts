/** A field leaves an object only when its last manager drops it, so we inherit the fields of those before us. */
import { cloneJson } from '../core/json.ts';
import { fieldManager } from '../core/names.ts';
import { ignoring } from '../kube/errors.ts';
import { type AnyObject, type KubeObject, lastAppliedAnnotation, type ManagedFieldsEntry } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { ownEntry } from './crds/guards.ts';
import { fieldsOf, members, removeField, subsetAt, union } from './field-sets.ts';
import type { ConflictRule } from './plan.ts';

const appliers = new Set(['kubectl', 'kubectl-client-side-apply', 'kubectl-last-applied', 'kluctl']);
const lastAppliedKeys = ['f:metadata', 'f:annotations', `f:${lastAppliedAnnotation}`];

export const replaceManager = (project: string): string => `${fieldManager(project)}:replace`;

/** The entries to inherit. What `kubectl create`, `label`, `annotate`, `patch` or `rollout` added is not among them. */
export function formerEntries(live: KubeObject, project: string, rules: ConflictRule[] = []): ManagedFieldsEntry[] {
  // Inheriting a field would hide the conflict that a rule wants to lose.
  const leavesEdits = rules.some(({ action }) => action === 'ignore');
  const isAdopted = leavesEdits && ownEntry(live, project);
  return (live.metadata.managedFields ?? []).filter((entry) => {
    const { manager = '', subresource } = entry;
    if (subresource) return false;
    if (manager === replaceManager(project)) return true;
    if (manager === 'kubectl-edit') return !leavesEdits;
    if (manager === 'before-first-apply') return Boolean(subsetAt(fieldsOf(entry), lastAppliedKeys));
    return appliers.has(manager) && !isAdopted;
  });
}

/** Unites the `former` entries with our own, so that the next apply removes what the manifest lacks. */
export async function takeOver<T extends KubeObject>(run: Run, live: T, former: ManagedFieldsEntry[]): Promise<T> {
  const { client, settings } = run;
  if (former.length === 0 || client.api.scope.dryRun) return live;
  const own = ownEntry(live, settings.name);
  const united = own ? [own, ...former] : former;
  const entry = {
    ...united[0],
    manager: fieldManager(settings.name),
    operation: 'Apply',
    fieldsV1: united.map(fieldsOf).reduce(union),
  };
  const others = (live.metadata.managedFields ?? []).filter((other) => !united.includes(other));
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
export async function afterTakeover(
  { client }: Run,
  reply: AnyObject,
  former: ManagedFieldsEntry[],
): Promise<AnyObject> {
  const staying = (reply.metadata.managedFields ?? []).filter((entry) => !former.includes(entry));
  const kept = staying.map(fieldsOf).reduce(union, {});
  const object = cloneJson(reply);
  for (const keys of members(former.map(fieldsOf).reduce(union))) if (!subsetAt(kept, keys)) removeField(object, keys);
  return (await client.replace(object).catch(ignoring(403, 409, 422))) ?? object;
}
