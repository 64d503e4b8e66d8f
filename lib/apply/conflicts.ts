/** Decides, field by field, which conflicts of a server-side apply to force and which to yield. */
import { cloneJson, jsonEqual } from '../core/json.ts';
import { sortedUnique } from '../core/text.ts';
import { hasCode, type KubeError } from '../kube/errors.ts';
import type { AnyObject, ManagedFieldsEntry } from '../kube/objects.ts';
import type { Result } from './changes.ts';
import type { Yielded } from './inventory.ts';
import { fieldsOf, locate, members, ownEntry, printKeys, removeField, valueAt } from './managed-fields.ts';
import type { ConflictRule, Path } from './plan.ts';
import { isOutranked } from './takeover.ts';

export const isFieldConflict = (error: unknown): error is KubeError =>
  hasCode(error, 409) && error.details.causes?.[0]?.reason === 'FieldManagerConflict';

interface FieldOwner {
  keys: string[];
  entry: ManagedFieldsEntry;
}

function otherOwnersByField(live: AnyObject, project: string): Map<string, FieldOwner[]> {
  const own = ownEntry(live, project);
  const fieldOwners = (live.metadata.managedFields ?? [])
    .filter((entry) => entry !== own)
    .flatMap((entry) => [...members(fieldsOf(entry))].map((keys) => ({ keys, entry })));
  return Map.groupBy(fieldOwners, ({ keys }) => printKeys(keys));
}

function keysOf(field: string, fieldOwners: FieldOwner[]): string[] {
  const [first] = fieldOwners;
  if (!first || fieldOwners.some(({ keys }) => !jsonEqual(keys, first.keys))) {
    throw new Error(`${field} conflicts, but is not one field of managedFields; set apply.forceConflicts to win it`);
  }
  return first.keys;
}

// Some distributions run kube-controller-manager inside a program of their own, whose name is then the manager's.
const controllerManager = /^(kube-controller-manager|k3s|kubelite|hyperkube)$/;
const autoscalers = /scaler|autoscal|^keda|^hpa/i;
// A browser's manager is its user agent.
const consoles = /^mozilla$|dashboard|console|headlamp|lens/i;

/** Whether setting this field is the manager's job, so that yielding it needs no rule. */
function isControllersField({ keys, entry: { manager = '', subresource } }: FieldOwner): boolean {
  const field = printKeys(keys);
  if (subresource === 'scale' || field === '.spec.replicas')
    return controllerManager.test(manager) || autoscalers.test(manager);
  // An exported manifest has annotations such as a Deployment's revision.
  if (field.startsWith('.metadata.annotations.')) return controllerManager.test(manager);
  return keys.at(-1) === 'f:caBundle' && !consoles.test(manager);
}

/** Such as `spec.containers[0].image` or `data["a.b"]`. */
const printPath = (path: Path): string =>
  path
    .map((step) => (typeof step === 'string' && /^[a-z_]\w*$/i.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`))
    .join('')
    .replace(/^\./, '');

function matches({ paths, fieldPattern, managerPattern }: ConflictRule, path: Path, managers: string[]): boolean {
  if (paths) return paths.some((parent) => parent.every((step, depth) => String(step) === String(path[depth])));
  if (fieldPattern !== undefined) return new RegExp(fieldPattern).test(printPath(path));
  return (
    managerPattern === undefined || managers.some((manager) => new RegExp(`^(?:${managerPattern})$`).test(manager))
  );
}

export interface Resolution {
  /** The manifest without the fields that it yields. It is to be sent with force. */
  object: AnyObject;
  yielded: Yielded[];
}

/** `live` must be at the resourceVersion on which the apply was refused. */
export function resolveConflicts(
  refusal: KubeError,
  { desired, live }: { desired: AnyObject; live: AnyObject },
  rules: ConflictRule[],
  project: string,
): Resolution {
  const fieldOwners = otherOwnersByField(live, project);
  const yielded = sortedUnique((refusal.details.causes ?? []).map(({ field = '' }) => field)).flatMap((field) => {
    const owners = fieldOwners.get(field) ?? [];
    const keys = keysOf(field, owners);
    const managers = sortedUnique(owners.map(({ entry }) => entry.manager ?? ''));
    const path = locate(desired, keys);
    // The server drops an empty map, and still counts it as its manager's.
    if (path && typeof path.reduce(valueAt, desired) === 'object' && !locate(live, keys)) return [];
    const action = rules.find((rule) => matches(rule, path ?? [], managers))?.action;
    if (action ? action === 'force-apply' : owners.some(({ entry }) => isOutranked(entry, desired))) return [];
    const manager = managers.join(' and ');
    if (!path) throw new Error(`${field} conflicts with ${manager}, but is not in the manifest under that name`);
    return action || owners.some(isControllersField)
      ? { keys }
      : { keys, conflict: { field: printPath(path), manager } };
  });
  const object = cloneJson(desired);
  for (const { keys } of yielded) removeField(object, keys);
  return { object, yielded };
}

/** Says which fields differ from the manifest, and gives the rule that settles the first. Undefined if none does. */
export function describeConflicts(yielded: Yielded[] = []): { problem: string; fix: string } | undefined {
  const conflicts = yielded.flatMap(({ conflict }) => conflict ?? []);
  const [first] = conflicts;
  if (!first) return undefined;
  return {
    problem: conflicts.map(({ field, manager }) => `${manager} set another value in ${field}`).join(', and '),
    fix:
      `annotate the manifest with kluctl.io/force-apply-field: '${first.field}' to restore its value, ` +
      `or with kluctl.io/ignore-conflicts-field: '${first.field}' to accept theirs`,
  };
}

/** An object that differs from its manifest in a field that no rule gave away is a `conflict`, whatever else was written. */
export function withConflicts(result: Result, yielded: Yielded[] | undefined): Result {
  const conflicts = describeConflicts(yielded);
  return conflicts ? { ...result, action: 'conflict', message: `${conflicts.problem}; ${conflicts.fix}` } : result;
}
