import type { AdmissionHook } from '../hooks/admission.ts';
import type { WebhookCall } from '../hooks/context.ts';
import { pausedPrefix } from '../hooks/match-rules.ts';
import { requestObject } from './matching.ts';
import { mutateRequest } from './mutate.ts';
import { patchBetween } from './patch.ts';
import { requestOf, responseTo } from './review.ts';
import { validateRequest } from './validate.ts';

type WebhookHandler = (call: WebhookCall) => Promise<object>;

/** Only the API server can evaluate selectors and conditions, so each webhook's URL lists the hooks that it is for. */
function hooksInUrl(list: string, hooks: AdmissionHook[]): AdmissionHook[] {
  const named = new Set(list.split(','));
  // Between a deploy and the next reconcile, the URL may list a hook by its old name. Run every hook that can be
  // filtered locally then, so that renaming a hook leaves no gap.
  const unknown = named.difference(new Set(hooks.map(({ name }) => name)));
  const stale = unknown.values().some((name) => !name.startsWith(pausedPrefix));
  const canStandIn = ({ name, options }: AdmissionHook): boolean =>
    !options.matchConditions && !options.namespaceSelector && !named.has(pausedPrefix + name);
  return hooks.filter((hook) => named.has(hook.name) || (stale && canStandIn(hook)));
}

export function validatingWebhook(hooks: AdmissionHook[]): WebhookHandler {
  const validators = hooks.filter(({ type }) => type === 'validate');
  return async ({ body, rest, environment, deadline }) => {
    const review = { request: requestOf(body), environment, deadline, podMutators: hooks };
    return responseTo(review.request, await validateRequest(hooksInUrl(rest, validators), review));
  };
}

export function mutatingWebhook(hooks: AdmissionHook[]): WebhookHandler {
  return async ({ body, rest, environment, deadline }) => {
    const request = requestOf(body);
    const { object, findings } = await mutateRequest(hooksInUrl(rest, hooks), { request, environment, deadline });
    return responseTo(request, findings, patchBetween(requestObject(request), object));
  };
}
