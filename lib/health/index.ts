import type { AnyObject, KubeObject } from '../kube/objects.ts';
import { builtInHealth, isBuiltIn } from './built-in/index.ts';
import { oneLine } from './conditions.ts';
import { generalHealth } from './general/rule.ts';
import { type Health, result } from './status.ts';

export { type Health, isHealthy, type Status } from './status.ts';

const healthAnnotation = 'podless.dev/health';
const reasonAnnotation = 'podless.dev/health-reason';

/** The health that the `podless.dev/health` annotation sets, if any. */
export function annotatedHealth({ metadata }: KubeObject): Health | undefined {
  const { [healthAnnotation]: status, [reasonAnnotation]: reason } = metadata?.annotations ?? {};
  if (!status) return undefined;
  return { status: oneLine(status, 63), reason: oneLine(reason || `set by the annotation ${healthAnnotation}`) };
}

function reportedHealth(object: AnyObject): Health {
  const { deletionTimestamp, finalizers } = object.metadata ?? {};
  if (deletionTimestamp) {
    return result('In Progress', `being deleted${finalizers?.length ? `, waiting for ${finalizers.join(', ')}` : ''}`);
  }
  return isBuiltIn(object) ? builtInHealth(object) : generalHealth(object);
}

/**
 * The health of any object, from the object alone: exact rules for the built-in kinds, and one general rule for the rest.
 *
 * @example
 * healthOf(deployment); // { status: 'In Progress', reason: '1/3 available' }
 */
export function healthOf(object: KubeObject | AnyObject): Health {
  const { status, reason } = annotatedHealth(object) ?? reportedHealth(object);
  return { status, reason: oneLine(reason) };
}
