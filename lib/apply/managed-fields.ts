/** Reads `managedFields`. The keys of its field sets are `f:name`, `k:{"port":80}`, `v:"item"`, `i:2` and `.`. */
import { digestJson } from '../core/digest.ts';
import { isRecord, type JsonRecord, jsonEqual, parseJson, printJson } from '../core/json.ts';
import { fieldManager } from '../core/names.ts';
import type { AnyObject, KubeObject, ManagedFieldsEntry } from '../kube/objects.ts';
import type { Path } from './plan.ts';

export interface FieldSet {
  [key: string]: FieldSet;
}

/** The entry of a project's own applies. */
export const ownEntry = ({ metadata }: KubeObject, project: string): ManagedFieldsEntry | undefined =>
  metadata.managedFields?.find(
    ({ manager, operation, subresource }) => operation === 'Apply' && !subresource && manager === fieldManager(project),
  );

export const fieldsOf = (entry: ManagedFieldsEntry | undefined): FieldSet => (entry?.fieldsV1 ?? {}) as FieldSet;

const childKeys = (fields: FieldSet): string[] => Object.keys(fields).filter((key) => key !== '.');

/** Whether the field itself is owned, and not only some below it. */
const isMember = (fields: FieldSet): boolean => '.' in fields || Object.keys(fields).length === 0;

export const valueAt = (parent: unknown, place: string | number): unknown => (parent as JsonRecord)[place];

function indexByKey(list: unknown[], key: JsonRecord): number {
  const names = Object.keys(key);
  const exact = list.findIndex((item) => isRecord(item) && names.every((name) => item[name] === key[name]));
  // A manifest may leave part of a key, such as a port's protocol, to the server's default.
  const fits = (item: unknown): boolean =>
    isRecord(item) && names.every((name) => (item[name] ?? key[name]) === key[name]);
  return exact >= 0 ? exact : list.findIndex(fits);
}

/** The property or index that a key names in `value`, if it is there. */
export function placeIn(value: unknown, key: string): string | number | undefined {
  const rest = key.slice(2);
  if (key[0] === 'f') return isRecord(value) && Object.hasOwn(value, rest) ? rest : undefined;
  if (!Array.isArray(value)) return undefined;
  const wanted = parseJson(rest);
  let index = Number(wanted);
  if (key[0] === 'k') index = indexByKey(value, wanted as JsonRecord);
  if (key[0] === 'v') index = value.findIndex((item) => jsonEqual(item, wanted));
  return index >= 0 && index < value.length ? index : undefined;
}

export function locate(object: unknown, keys: string[]): Path | undefined {
  const path: Path = [];
  let value = object;
  for (const key of keys) {
    const place = placeIn(value, key);
    if (place === undefined) return undefined;
    path.push(place);
    value = valueAt(value, place);
  }
  return path;
}

/** Removes a field in place. */
export function removeField(object: unknown, keys: string[]): void {
  const path = locate(object, keys) ?? [];
  const place = path.pop();
  if (place === undefined) return;
  const parent = path.reduce(valueAt, object);
  if (Array.isArray(parent)) parent.splice(Number(place), 1);
  else delete (parent as JsonRecord)[place];
}

/** The keys of every field in a set, parents first. */
export function* members(fields: FieldSet, above: string[] = []): Generator<string[]> {
  for (const key of childKeys(fields)) {
    const below = fields[key] as FieldSet;
    if (isMember(below)) yield [...above, key];
    yield* members(below, [...above, key]);
  }
}

export const subsetAt = (fields: FieldSet, keys: string[]): FieldSet | undefined =>
  keys.reduce<FieldSet | undefined>((subset, key) => subset?.[key], fields);

const managersOf = ({ metadata }: KubeObject, keys: string[]): string[] =>
  (metadata.managedFields ?? []).filter((entry) => subsetAt(fieldsOf(entry), keys)).map(({ manager = '' }) => manager);

/** Splits a set into the fields that `value` has and the rest. A list item goes whole, with the server's defaults. */
export function splitFields(fields: FieldSet, value: unknown): { inside: FieldSet; outside?: FieldSet } {
  const [inside, outside]: [FieldSet, FieldSet] = [{}, {}];
  for (const [key, below] of Object.entries(fields)) {
    const place = key === '.' ? key : placeIn(value, key);
    const isWhole = key[0] !== 'f' || childKeys(below).length === 0;
    if (place === undefined || isWhole) {
      (place === undefined ? outside : inside)[key] = below;
      continue;
    }
    const parts = splitFields(below, valueAt(value, place));
    if (Object.keys(parts.inside).length > 0) inside[key] = parts.inside;
    if (parts.outside) outside[key] = parts.outside;
  }
  return { inside, outside: Object.keys(outside).length > 0 ? outside : undefined };
}

export function union(a: FieldSet, b: FieldSet): FieldSet {
  const merged = { ...a };
  for (const [key, below] of Object.entries(b)) {
    const other = a[key];
    merged[key] = other ? union(other, below) : below;
    if (other && childKeys(merged[key]).length > 0 && (isMember(other) || isMember(below))) merged[key]['.'] = {};
  }
  return merged;
}

function printKey(key: string): string {
  const rest = key.slice(2);
  if (key[0] === 'f') return `.${rest}`;
  if (key[0] !== 'k') return key[0] === 'v' ? `[=${printJson(parseJson(rest))}]` : `[${rest}]`;
  const parts = Object.entries(parseJson<JsonRecord>(rest)).map(([name, value]) => `${name}=${printJson(value)}`);
  return `[${parts.join(',')}]`;
}

/** Names a field as the API server does in a conflict. Keys may hold dots, so such a name cannot be parsed. */
export const printKeys = (keys: string[]): string => keys.map(printKey).join('');

/** The part of `value` that `fields` names. List items keep their order but not their indexes, which others shift. */
function owned(value: unknown, fields: FieldSet): unknown {
  if (Object.keys(fields).length === 0) return value;
  const parts = childKeys(fields)
    .sort()
    .map((key) => ({ key, place: placeIn(value, key) }));
  if (Array.isArray(value)) parts.sort((a, b) => Number(a.place ?? -1) - Number(b.place ?? -1));
  return parts.map(({ key, place }) =>
    place === undefined ? key : [key, owned(valueAt(value, place), fields[key] as FieldSet)],
  );
}

/**
 * A digest of the fields that a project owns in a live object, and of who manages those that it yielded. It changes
 * with drift, and not with status or with what others add.
 */
export function fingerprint(
  live: AnyObject,
  project: string,
  yielded: { keys: string[]; conflict?: unknown }[] = [],
): string {
  const own = ownEntry(live, project);
  // Some aggregated APIs keep no managedFields.
  if (!own) return digestJson({ ...live, metadata: [live.metadata.labels, live.metadata.annotations], status: null });
  // A conflict ends when its field gets the manifest's value, so there the value counts too.
  const holders = yielded.map(({ keys, conflict }) =>
    conflict ? [managersOf(live, keys), locate(live, keys)?.reduce(valueAt, live)] : managersOf(live, keys),
  );
  return digestJson([owned(live, fieldsOf(own)), holders]);
}

/**
 * While `managedFields` name a version that the CRD no longer has, every apply to the object fails. This JSON Patch
 * moves such entries to `apiVersion`. It is empty when there are none.
 */
export function entryVersionPatch(
  { metadata }: KubeObject,
  isRemoved: (apiVersion: string) => boolean,
  apiVersion: string,
): object[] {
  return (metadata.managedFields ?? []).flatMap((entry, index) => {
    const path = `/metadata/managedFields/${index}/apiVersion`;
    if (!entry.apiVersion || !isRemoved(entry.apiVersion)) return [];
    return [
      { op: 'test', path, value: entry.apiVersion },
      { op: 'replace', path, value: apiVersion },
    ];
  });
}
