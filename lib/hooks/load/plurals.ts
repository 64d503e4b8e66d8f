import type { RestMapper } from '../../kube/rest-mapper.ts';
import { isWebhookRule } from '../admission.ts';
import type { Hook } from '../index.ts';

/** Fills in the plurals of a hook's kinds, because webhook rules and CRD names are written with resources. */
export function withKnownPlurals(hook: Hook, mapper: RestMapper): Hook {
  if (hook.type === 'convert') return { ...hook, from: mapper.complete(hook.from), to: mapper.complete(hook.to) };
  if (hook.type !== 'validate' && hook.type !== 'mutate') return hook;
  return { ...hook, targets: hook.targets.map((target) => (isWebhookRule(target) ? target : mapper.complete(target))) };
}
