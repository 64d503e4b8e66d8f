/** Sets `status.conditions` without losing those of other controllers. */
import { cloneJson, jsonEqual } from '../core/json.ts';
import type { AnyObject, Condition, KubeObject } from '../kube/objects.ts';

/** A condition with every field that Kubernetes' conventions require. */
export interface StandardCondition extends Condition {
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  lastTransitionTime: string;
}

const maxMessageLength = 32_768;

const conditionsOf = (object: AnyObject | undefined): Condition[] =>
  areConditions(object?.status?.conditions) ? object.status.conditions : [];

/** Puts each of `changes` in the place of the condition of its type, or else at the end. */
const merged = (conditions: Condition[], changes: Condition[]): Condition[] => [
  ...new Map([...conditions, ...changes].map((condition) => [condition.type, condition])).values(),
];

/**
 * Sets a condition on the object in memory, and returns all its conditions, for `patchStatus`. `lastTransitionTime`
 * changes only when `status` does, and `observedGeneration` is the object's generation.
 *
 * @example
 * const conditions = setCondition(object, { type: 'Ready', status: 'True', reason: 'Provisioned' });
 * await kube.patchStatus(Site, object.metadata, { conditions });
 */
export function setCondition(
  object: KubeObject,
  { type, status, reason, message = '' }: Pick<StandardCondition, 'type' | 'status' | 'reason'> & { message?: string },
): StandardCondition[] {
  const before = conditionsOf(object).find((condition) => condition.type === type);
  const since = before?.status === status ? before.lastTransitionTime : undefined;
  const condition = {
    type,
    status,
    reason,
    message: message.slice(0, maxMessageLength).toWellFormed(),
    lastTransitionTime: since ?? new Date().toISOString().replace(/\.\d+/, ''),
    observedGeneration: object.metadata.generation,
  };
  const conditions = merged(conditionsOf(object), [condition]);
  Object.assign(object, { status: { ...(object as AnyObject).status, conditions } });
  return conditions as StandardCondition[];
}

/** An object's conditions as the hook last read or wrote them. It is found by its `metadata`, or by any of them. */
const seen = new WeakMap<object, { conditions: Condition[] }>();

/** Some CRDs have `conditions` of another shape. */
export const areConditions = (value: unknown): value is Condition[] =>
  Array.isArray(value) && value.every((item) => typeof item?.type === 'string');

/** Call it with each object before a hook gets it. */
export function noteConditions(object: AnyObject): void {
  const conditions = conditionsOf(object);
  if (conditions.length === 0) return;
  const record = { conditions: cloneJson(conditions) };
  for (const key of [object.metadata, ...conditions]) seen.set(key, record);
}

/**
 * Calls `write` with a function that gives the conditions to store: the live ones, with those of `given` that the hook has
 * changed. One that it only passes back may be out of date, so the live one stays.
 */
export async function writeConditions<T>(
  given: Condition[],
  target: object,
  write: (mergedInto: (live: AnyObject) => Condition[]) => Promise<T>,
): Promise<T> {
  const record = [target, ...given].map((key) => seen.get(key)).find(Boolean);
  const changed = given.filter((condition) => !record?.conditions.some((old) => jsonEqual(old, condition)));
  const result = await write((live) => merged(conditionsOf(live), changed));
  if (record) record.conditions = merged(record.conditions, cloneJson(changed));
  return result;
}
