import { digestJson } from '../core/digest.ts';
import type { AnyObject } from '../kube/objects.ts';
import { ownEntry } from './crds/guards.ts';
import { childKeys, type FieldSet, fieldsOf, managersOf, placeIn, valueAt } from './field-sets.ts';
import type { Yielded } from './inventory.ts';

/** The part of `value` that `fields` names. List items keep their order, but not their distance. */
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
 * A digest of the fields that a project owns in a live object, and of who holds those that it gave up. It changes
 * with drift, and not with status or with what others add.
 */
export function fingerprint(live: AnyObject, project: string, yielded: Yielded[] = []): string {
  const own = ownEntry(live, project);
  // Some aggregated APIs keep no managedFields.
  if (!own) return digestJson({ ...live, metadata: [live.metadata.labels, live.metadata.annotations], status: null });
  return digestJson([owned(live, fieldsOf(own)), yielded.map(({ keys }) => managersOf(live, keys))]);
}
