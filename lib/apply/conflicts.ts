import { cloneJson, jsonEqual } from '../core/json.ts';
import { sortedUnique } from '../core/text.ts';
import { hasCode, type KubeError } from '../kube/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import { ownEntry } from './crds/guards.ts';
import { fieldsOf, locate, members, printKeys, removeField, valueAt } from './field-sets.ts';
import type { Yielded } from './inventory.ts';
import type { ConflictRule, Path } from './plan.ts';

/** Tools that a person drives. What they change is drift; what a controller changes is its job. */
const overruled = /^(kubectl(-.*)?|kluctl(-.*)?|rancher|k9s|before-first-apply|podless-[^/]*:replace)$/;

export const isFieldConflict = (error: unknown): error is KubeError =>
  hasCode(error, 409) && error.details.causes?.[0]?.reason === 'FieldManagerConflict';

interface Claim {
  keys: string[];
  manager: string;
}

function claimsOfOthers(live: AnyObject, project: string): Map<string, Claim[]> {
  const own = ownEntry(live, project);
  const claims = (live.metadata.managedFields ?? [])
    .filter((entry) => entry !== own)
    .flatMap((entry) => [...members(fieldsOf(entry))].map((keys) => ({ keys, manager: entry.manager ?? '' })));
  return Map.groupBy(claims, ({ keys }) => printKeys(keys));
}

function disputed(field: string, claims: Claim[] = []): { keys: string[]; managers: string[] } {
  const [first] = claims;
  if (!first || claims.some(({ keys }) => !jsonEqual(keys, first.keys))) {
    throw new Error(`${field} conflicts, but is not one field of managedFields; set apply.forceConflicts to win it`);
  }
  return { keys: first.keys, managers: sortedUnique(claims.map(({ manager }) => manager)) };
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
  /** The manifest without the fields that it gives up. It is to be sent with force. */
  object: AnyObject;
  yielded: Yielded[];
}

/** Decides each field of a refused apply. `live` is the very version that the apply was refused on. */
export function resolveConflicts(
  refusal: KubeError,
  { wanted, live }: { wanted: AnyObject; live: AnyObject },
  rules: ConflictRule[],
  project: string,
): Resolution {
  const claims = claimsOfOthers(live, project);
  const yielded = sortedUnique((refusal.details.causes ?? []).map(({ field = '' }) => field)).flatMap((field) => {
    const { keys, managers } = disputed(field, claims.get(field));
    const path = locate(wanted, keys);
    // The server drops an empty map, and still counts it as its manager's.
    if (path && typeof path.reduce(valueAt, wanted) === 'object' && !locate(live, keys)) return [];
    const action = rules.find((rule) => matches(rule, path ?? [], managers))?.action;
    if (action ? action === 'force-apply' : managers.some((manager) => overruled.test(manager))) return [];
    const owners = managers.join(' and ');
    if (!path) throw new Error(`${field} conflicts with ${owners}, but is not in the manifest under that name`);
    return { keys, warning: action ? undefined : `${field} is left to ${owners}, which set another value` };
  });
  const object = cloneJson(wanted);
  for (const { keys } of yielded) removeField(object, keys);
  return { object, yielded };
}
