/** Decides, field by field, which conflicts of a server-side apply to force and which to yield. */
import { cloneJson, jsonEqual } from '../core/json.ts';
import { sortedUnique } from '../core/text.ts';
import { hasCode, type KubeError } from '../kube/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Yielded } from './inventory.ts';
import { fieldsOf, locate, members, ownEntry, printKeys, removeField, valueAt } from './managed-fields.ts';
import type { ConflictRule, Path } from './plan.ts';

/** The field managers of tools that people use. Their changes are drift, whereas a controller's are left alone. */
const manualManagers = /^(kubectl(-.*)?|kluctl(-.*)?|rancher|k9s|before-first-apply|podless-[^/]*:replace)$/;

export const isFieldConflict = (error: unknown): error is KubeError =>
  hasCode(error, 409) && error.details.causes?.[0]?.reason === 'FieldManagerConflict';

interface FieldOwner {
  keys: string[];
  manager: string;
}

function otherOwnersByField(live: AnyObject, project: string): Map<string, FieldOwner[]> {
  const own = ownEntry(live, project);
  const fieldOwners = (live.metadata.managedFields ?? [])
    .filter((entry) => entry !== own)
    .flatMap((entry) => [...members(fieldsOf(entry))].map((keys) => ({ keys, manager: entry.manager ?? '' })));
  return Map.groupBy(fieldOwners, ({ keys }) => printKeys(keys));
}

function conflictingField(field: string, fieldOwners: FieldOwner[] = []): { keys: string[]; managers: string[] } {
  const [first] = fieldOwners;
  if (!first || fieldOwners.some(({ keys }) => !jsonEqual(keys, first.keys))) {
    throw new Error(`${field} conflicts, but is not one field of managedFields; set apply.forceConflicts to win it`);
  }
  return { keys: first.keys, managers: sortedUnique(fieldOwners.map(({ manager }) => manager)) };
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
    const { keys, managers } = conflictingField(field, fieldOwners.get(field));
    const path = locate(desired, keys);
    // The server drops an empty map, and still counts it as its manager's.
    if (path && typeof path.reduce(valueAt, desired) === 'object' && !locate(live, keys)) return [];
    const action = rules.find((rule) => matches(rule, path ?? [], managers))?.action;
    if (action ? action === 'force-apply' : managers.some((manager) => manualManagers.test(manager))) return [];
    const owners = managers.join(' and ');
    if (!path) throw new Error(`${field} conflicts with ${owners}, but is not in the manifest under that name`);
    return { keys, warning: action ? undefined : `${field} is left to ${owners}, which set another value` };
  });
  const object = cloneJson(desired);
  for (const { keys } of yielded) removeField(object, keys);
  return { object, yielded };
}
