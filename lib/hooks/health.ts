import type { Health } from '../health/index.ts';
import type { AnyKind, AnyObject, ObjectOf } from '../kube/objects.ts';
import type { HookContext } from './context.ts';
import {
  type Awaitable,
  type CommonOptions,
  define,
  type Named,
  splitOptions,
  type WithOptions,
} from './definition.ts';

type HealthFunction<T> = (
  object: T,
  context: HookContext,
) => Awaitable<{ status: Health['status']; reason?: string } | undefined>;

export interface HealthDefinition {
  type: 'health';
  kind: AnyKind;
  options: CommonOptions;
  run: HealthFunction<AnyObject>;
}

export type HealthHook = Named<HealthDefinition>;

/**
 * Says how healthy the objects of a kind are, for Application status and for readiness waits. Returning nothing leaves
 * an object to `healthOf`.
 *
 * @example
 * export const ingressHealth = health(Ingress, () => ({ status: 'Normal', reason: 'our controller publishes no address' }));
 */
export function health<K extends AnyKind>(
  kind: K,
  ...args: WithOptions<CommonOptions, HealthFunction<ObjectOf<K>>>
): HealthDefinition {
  const [options, run] = splitOptions(args);
  return define({ type: 'health', kind, options, run: run as HealthFunction<AnyObject> });
}
