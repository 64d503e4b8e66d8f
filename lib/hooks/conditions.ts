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
  Array.isArray(object?.status?.conditions) ? object.status.conditions : [];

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

/** By an object's `metadata`, which hooks pass to `patchStatus`: its conditions as the hook last read or wrote them. */
const seen = new WeakMap<object, Condition[]>();

/** Call it with each object before a hook gets it. */
export function noteConditions(object: AnyObject | undefined): void {
  const conditions = conditionsOf(object);
  if (object && conditions.length > 0) seen.set(object.metadata, cloneJson(conditions));
}

/**
 * The live conditions, with those of `given` that the hook has changed. One that it only passes back may be out of date,
 * so the live one stays.
 */
export function conditionsToWrite(live: AnyObject, given: Condition[], target: object): Condition[] {
  const isChanged = (condition: Condition): boolean => !seen.get(target)?.some((old) => jsonEqual(old, condition));
  return merged(conditionsOf(live), given.filter(isChanged));
}

export function noteWrittenConditions(given: Condition[], target: object): void {
  if (seen.has(target)) seen.set(target, merged(seen.get(target) ?? [], cloneJson(given)));
}
