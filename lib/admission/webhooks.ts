import { InputError } from '../core/errors.ts';
import type { AdmissionHook } from '../hooks/admission.ts';
import type { WebhookCall } from '../hooks/context.ts';
import { pausedPrefix } from '../hooks/match-rules.ts';
import { withoutPauses } from '../hooks/webhook-url.ts';
import { requestObject } from './matching.ts';
import { mutateRequest } from './mutate.ts';
import { patchBetween } from './patch.ts';
import { type AdmissionRoute, configurationKinds, configurationName } from './registration/resources.ts';
import { requestOf, responseTo } from './review.ts';
import { validateRequest } from './validate.ts';

type WebhookHandler = (call: WebhookCall) => Promise<object>;

/** An API server goes on calling a URL for a moment after `reconcile` has replaced it. */
const rememberedMs = 30_000;
/** Until when each URL that was found in a live configuration counts as registered. */
const registeredUntil = new Map<string, number>();

/** A token outlives its webhook, so one for a hook that is gone must not run the other hooks for ever. */
async function refuseRetiredUrl(route: AdmissionRoute, { rest, environment, deadline }: WebhookCall): Promise<void> {
  const { name, cluster } = environment.settings;
  const list = withoutPauses(rest);
  const key = `${route}/${cluster.name}/${list}`;
  if (Date.now() < (registeredUntil.get(key) ?? 0)) return;
  const client = await environment.backend({ deadline });
  const live = await client.get(configurationKinds[route], { name: configurationName(name) });
  const lists = live?.webhooks?.map(({ clientConfig }) => withoutPauses(clientConfig.url?.split('/').at(-1) ?? ''));
  if (!lists?.includes(list)) throw new InputError('the URL names a hook that is gone, and is no longer registered');
  registeredUntil.set(key, Date.now() + rememberedMs);
}

/** Only the API server can evaluate selectors and conditions, so each webhook's URL lists the hooks that it is for. */
async function hooksInUrl(route: AdmissionRoute, call: WebhookCall, hooks: AdmissionHook[]): Promise<AdmissionHook[]> {
  const named = new Set(call.rest.split(','));
  // Between a deploy and the next reconcile, the URL may list a hook by its old name. Run every hook that can be
  // filtered locally then, so that renaming a hook leaves no gap.
  const unknown = named.difference(new Set(hooks.map(({ name }) => name)));
  const stale = unknown.values().some((name) => !name.startsWith(pausedPrefix));
  const canStandIn = ({ name, options }: AdmissionHook): boolean =>
    !options.matchConditions && !options.namespaceSelector && !named.has(pausedPrefix + name);
  const chosen = hooks.filter((hook) => named.has(hook.name) || (stale && canStandIn(hook)));
  if (chosen.some(({ name }) => !named.has(name))) await refuseRetiredUrl(route, call);
  return chosen;
}

export function validatingWebhook(hooks: AdmissionHook[]): WebhookHandler {
  const validators = hooks.filter(({ type }) => type === 'validate');
  return async (call) => {
    const { body, environment, deadline } = call;
    const review = { request: requestOf(body), environment, deadline, podMutators: hooks };
    return responseTo(review.request, await validateRequest(await hooksInUrl('validate', call, validators), review));
  };
}

export function mutatingWebhook(hooks: AdmissionHook[]): WebhookHandler {
  return async (call) => {
    const { body, environment, deadline } = call;
    const request = requestOf(body);
    const chosen = await hooksInUrl('mutate', call, hooks);
    const { object, findings } = await mutateRequest(chosen, { request, environment, deadline });
    return responseTo(request, findings, patchBetween(requestObject(request), object));
  };
}
