import { isRecord } from '../../core/json.ts';

const isEmpty = (value: unknown): boolean =>
  typeof value === 'object' && value !== null ? Object.values(value).every(isEmpty) : !value;

const isNumeric = (value: unknown): boolean => typeof value === 'number' || typeof value === 'bigint';

/** Whether `live` says all that `wanted` does, allowing for a server that adds defaults and drops empty values. */
export function covers(live: unknown, wanted: unknown): boolean {
  if (live === undefined) return isEmpty(wanted);
  if (wanted === undefined || wanted === null) return true;
  if (Array.isArray(wanted)) {
    return Array.isArray(live) && live.length === wanted.length && wanted.every((item, at) => covers(live[at], item));
  }
  if (isRecord(wanted)) {
    return (
      isRecord(live) &&
      Object.keys(wanted).every((key) => covers(Object.hasOwn(live, key) ? live[key] : undefined, wanted[key]))
    );
  }
  // A schema's bounds are stored as floating point.
  return isNumeric(live) && isNumeric(wanted) ? Number(live) === Number(wanted) : live === wanted;
}
