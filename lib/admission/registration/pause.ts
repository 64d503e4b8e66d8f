import { pausedPrefix } from '../../hooks/match-rules.ts';
import type { Pause } from '../../kube/pause.ts';
import type { Webhook } from './webhooks.ts';

const pausedCondition = { name: 'podless.dev/paused', expression: 'false' };

/**
 * A webhook under a pause, whatever pause it was under before. A function that reads nothing cannot learn of a pause,
 * so the URL marks paused hooks; and a webhook with nothing left to run is never called, as it may be dead.
 */
export function withPause(webhook: Webhook, pause: Pause): Webhook {
  const url = webhook.clientConfig.url ?? '';
  const listStart = url.lastIndexOf('/') + 1;
  const names = url.slice(listStart).replaceAll(pausedPrefix, '').split(',');
  const list = names.map((name) => (pause.hooks.includes(name) ? pausedPrefix + name : name)).join(',');
  const silent = pause.all || pause.webhooks || names.every((name) => pause.hooks.includes(name));
  const conditions = (webhook.matchConditions ?? []).filter(({ name }) => name !== pausedCondition.name);
  if (silent) conditions.push(pausedCondition);
  return {
    ...webhook,
    clientConfig: url ? { ...webhook.clientConfig, url: url.slice(0, listStart) + list } : webhook.clientConfig,
    matchConditions: conditions.length > 0 ? conditions : undefined,
  };
}
