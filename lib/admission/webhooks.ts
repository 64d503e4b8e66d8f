import type { AdmissionHook } from '../hooks/admission.ts';
import type { WebhookCall } from '../hooks/context.ts';
import { pausedPrefix } from '../hooks/match-rules.ts';
import { requestObject } from './matching.ts';
import { mutateRequest } from './mutate.ts';
import { patchBetween } from './patch.ts';
import { requestOf, responseTo } from './review.ts';
import { validateRequest } from './validate.ts';

type WebhookHandler = (call: WebhookCall) => Promise<object>;

const maxCachedUrls = 1000;

/** Only the API server can evaluate selectors and conditions, so each webhook's URL lists the hooks that it is for. */
function hookChooser(hooks: AdmissionHook[]): (list: string) => AdmissionHook[] {
  const known = new Set(hooks.map(({ name }) => name));
  const cache = new Map<string, AdmissionHook[]>();

  function choose(list: string): AdmissionHook[] {
    const entries = list.replaceAll(/%24/g, '$').split(/,|%2C/i);
    const named = new Set(entries);
    // Between a deploy and the next reconcile, the URL may list a hook by its old name. Run every hook that can be
    // filtered locally then, so that renaming a hook leaves no gap.
    const stale = entries.some((name) => !name.startsWith(pausedPrefix) && !known.has(name));
    const canFilterLocally = ({ options }: AdmissionHook): boolean =>
      !options.matchConditions && !options.namespaceSelector;
    return hooks.filter(
      (hook) => named.has(hook.name) || (stale && canFilterLocally(hook) && !named.has(pausedPrefix + hook.name)),
    );
  }

  return (list) => {
    const chosen = cache.get(list) ?? choose(list);
    if (cache.size < maxCachedUrls) cache.set(list, chosen);
    return chosen;
  };
}

export function validatingWebhook(hooks: AdmissionHook[]): WebhookHandler {
  const hooksFor = hookChooser(hooks.filter(({ type }) => type === 'validate'));
  return async ({ body, rest, environment, deadline }) => {
    const request = requestOf(body);
    return responseTo(
      request,
      await validateRequest(hooksFor(rest), { request, environment, deadline, podMutators: hooks }),
    );
  };
}

export function mutatingWebhook(hooks: AdmissionHook[]): WebhookHandler {
  const hooksFor = hookChooser(hooks);
  return async ({ body, rest, environment, deadline }) => {
    const request = requestOf(body);
    const { object, findings } = await mutateRequest(hooksFor(rest), { request, environment, deadline });
    return responseTo(request, findings, patchBetween(requestObject(request), object));
  };
}
