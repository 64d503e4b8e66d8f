/** Two kinds of valid manifest that server-side apply refuses, and that `kubectl apply` accepts. */
import { cloneJson, isRecord, type JsonRecord } from '../core/json.ts';
import { hasCode, ignoring, type KubeError } from '../kube/errors.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { type FieldSet, fieldsOf, placeIn, subsetAt, union } from './managed-fields.ts';
import { changesImmutableField, isInvalid } from './on-error.ts';
import type { Path } from './plan.ts';
import { entriesAfterTakeover, inheritances, isOutranked, replaceManager, type Successor } from './takeover.ts';

const causesOf = (error: unknown): { field?: string; message?: string }[] =>
  (hasCode(error, 422) && error.details.causes) || [];

/** The server writes a map's key after a dot or in brackets, and escapes neither. */
const dotted = (field = ''): string => field.replace(/\[(.*?)\]/g, '.$1');

/**
 * Templates often leave a key with no value. A create drops that null from a custom resource's typed field, but an apply
 * is refused. This drops the nulls that `error` names, and no others: in a free-form field, a null has a meaning.
 */
export function withoutRefusedNulls(object: AnyObject, error: unknown): AnyObject {
  const refused = causesOf(error).filter(({ message = '' }) => /must be of type .*"null"/.test(message));
  // The indexes are those of the merged object, in which a list may have other items too.
  const shape = (field: string): string => field.replace(/\.\d+(?=\.|$)/g, '.0');
  const fields = new Set(refused.map(({ field }) => shape(dotted(field))));
  function clean(value: unknown, path: Path): unknown {
    if (Array.isArray(value)) return value.map((item, index) => clean(item, [...path, index]));
    if (!isRecord(value)) return value;
    const kept = Object.entries(value).filter(
      ([key, field]) => field !== null || !fields.has(shape([...path, key].join('.'))),
    );
    return Object.fromEntries(kept.map(([key, field]) => [key, clean(field, [...path, key])]));
  }
  return fields.size > 0 ? (clean(object, []) as AnyObject) : object;
}

/** Who owns the fields at and below one place in an object. */
interface Owners {
  own?: FieldSet;
  /** All other managers. */
  others?: FieldSet;
  /** Those of them that the manifest does not outrank. */
  controllers?: FieldSet;
}

const ownersOf = ({ own, others, controllers }: Owners, key: string): Owners => ({
  own: own && subsetAt(own, [key]),
  others: others && subsetAt(others, [key]),
  controllers: controllers && subsetAt(controllers, [key]),
});

/** Decides whether to keep a leftover: a live field that the manifest lacks, and that an apply would not remove. */
type Keeps = (path: Path, owners: Owners) => boolean;

function mergeLeftover(live: unknown, owners: Owners, path: Path, keeps: Keeps): unknown {
  if (owners.own && !owners.others) return undefined;
  if (!keeps(path, owners)) return undefined;
  return owners.own && isRecord(live) ? merge(live, {}, owners, path, keeps) : live;
}

function mergeList(live: unknown[], desired: unknown[], owners: Owners, path: Path, keeps: Keeps): unknown[] {
  const keys = Object.keys({ ...owners.own, ...owners.others }).filter((key) => /^[kv]:/.test(key));
  const merged = [...desired];
  const leftovers = new Map<number, unknown>();
  for (const key of keys) {
    const [from, to] = [placeIn(live, key), placeIn(desired, key)] as (number | undefined)[];
    if (from === undefined) continue;
    const itemOwners = ownersOf(owners, key);
    if (to !== undefined) merged[to] = merge(live[from], desired[to], itemOwners, [...path, from], keeps);
    else if (!itemOwners.own && keeps([...path, from], itemOwners)) leftovers.set(from, live[from]);
  }
  for (const [index, item] of [...leftovers].sort(([a], [b]) => a - b)) merged.splice(index, 0, item);
  return merged;
}

/** What a server-side apply of `desired` would make of `live`, less the leftovers that are not kept. */
function merge(live: unknown, desired: unknown, owners: Owners, path: Path, keeps: Keeps): unknown {
  if (Array.isArray(live) && Array.isArray(desired)) return mergeList(live, desired, owners, path, keeps);
  if (!isRecord(live) || !isRecord(desired)) return desired;
  const merged: JsonRecord = { ...desired };
  for (const [key, value] of Object.entries(live)) {
    const below: [Owners, Path, Keeps] = [ownersOf(owners, `f:${key}`), [...path, key], keeps];
    const isDesired = Object.hasOwn(desired, key) && desired[key] !== undefined && desired[key] !== null;
    merged[key] = isDesired ? merge(value, desired[key], ...below) : mergeLeftover(value, ...below);
  }
  return merged;
}

/** Whether a leftover is the field that the server refused, or lies above it, below it or beside it. */
function isNear(path: Path, error: KubeError): boolean {
  const withoutIndexes = (text: string): string => `${text}.`.replace(/\.\d+(?=\.)/g, '');
  const leftover = withoutIndexes(path.join('.'));
  return causesOf(error).some(({ field }) => {
    const refused = withoutIndexes(dotted(field));
    return refused.startsWith(leftover) || leftover.startsWith(refused.replace(/[^.]*\.$/, ''));
  });
}

/**
 * Writes a manifest that is invalid only beside leftovers in the live object, such as the defaulted `rollingUpdate` of a
 * Deployment that changes to `Recreate`. Dry runs find the fewest leftovers to drop, and one patch drops them and sets
 * the manifest's fields. What a controller set on its own is never dropped. Throws `error` if no such drop helps.
 */
export async function writeWithoutLeftovers(
  run: Run,
  successor: Successor,
  live: AnyObject,
  error: unknown,
): Promise<AnyObject> {
  const desired = successor.object as AnyObject;
  if (!isInvalid(error) || changesImmutableField(error) || withoutRefusedNulls(desired, error) !== desired) throw error;
  const project = run.settings.name;
  const inherited = inheritances(live, project, successor);
  const [own, ...others] = entriesAfterTakeover(live, project, inherited);
  const owners = {
    own: fieldsOf(own),
    others: others.map(fieldsOf).reduce(union, {}),
    controllers: others
      .filter((entry) => !isOutranked(entry, desired))
      .map(fieldsOf)
      .reduce(union, {}),
  };

  const dropped = new Set<string>();
  merge(live, desired, owners, [], (path, { own, controllers }) => {
    const isDroppable = path[0] !== 'metadata' && path[0] !== 'status' && (own || !controllers);
    if (isDroppable && isNear(path, error)) dropped.add(JSON.stringify(path));
    return true;
  });

  function write(dryRun: boolean): Promise<AnyObject> {
    const merged = cloneJson(
      merge(live, desired, owners, [], (path) => !dropped.has(JSON.stringify(path))),
    ) as AnyObject;
    const patch = Object.entries(merged).map(([key, value]) =>
      value === undefined ? { op: 'remove', path: `/${key}` } : { op: 'add', path: `/${key}`, value },
    );
    const precondition = { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion };
    const client = run.client.with({ fieldManager: replaceManager(project), ...(dryRun && { dryRun }) });
    const kind = { apiVersion: live.apiVersion, kind: live.kind };
    return client.patch(kind, live.metadata, [
      ...patch.filter(({ op, path }) => op === 'add' || path.slice(1) in live),
      precondition,
    ]);
  }
  const isValid = async (): Promise<boolean> => Boolean(await write(true).catch(ignoring(400, 422)));

  // A dry run has stored no takeover, so the server still saw the fields that a real apply inherits and removes.
  const differsFromApply = (): boolean => dropped.size > 0 || inherited.length > 0;
  if (!differsFromApply() || !(await isValid())) throw error;
  for (const leftover of [...dropped]) {
    dropped.delete(leftover);
    if (!(await isValid())) dropped.add(leftover);
  }
  if (!differsFromApply()) throw error;
  return write(false);
}
