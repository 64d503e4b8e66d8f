/**
 * Decides which webhooks get their prefilter: the match condition, compiled by the build, that is false when their hooks
 * would do nothing. A webhook without one is always called, so leaving it out is always safe.
 */
import { digestJson } from '../../core/digest.ts';
import { messageOf } from '../../core/errors.ts';
import type { MatchCondition } from '../../hooks/admission.ts';
import type { KubeClient } from '../../kube/client.ts';
import { hasCode } from '../../kube/errors.ts';
import { MutatingWebhookConfiguration } from '../../kube/kinds.ts';
import type { Group, HookRules } from './groups.ts';
import { type Configuration, configurationName } from './resources.ts';
import type { Webhook } from './webhooks.ts';

export const prefilterName = 'podless.dev/prefilter';

/** On a configuration: a JSON map from the name of each webhook that was denied its prefilter to the reason. */
export const withheldAnnotation = 'podless.dev/prefilters-withheld';

/** The conditions that the build compiled for one cluster, by `prefilterKey`. */
export type Prefilters = Record<string, string>;

/** A webhook's condition, or why it cannot have the one that its hooks allow. */
export type Prefilter = { expression: string } | { withheld: string } | undefined;

// The API server takes 64, and a pause needs one.
const maxConditions = 63;

type Rule = NonNullable<Webhook['rules']>[number];

type OtherWebhook = Pick<Webhook, 'rules' | 'reinvocationPolicy'>;

const share = (a: string[] = [], b: string[] = []): boolean =>
  a.some((value) => value === '*' || b.includes(value) || b.includes('*'));

function pathsOverlap(a: string, b: string): boolean {
  const [[resource = '', subresource = ''], [otherResource = '', otherSubresource = '']] = [a.split('/'), b.split('/')];
  return share([resource], [otherResource]) && share([subresource], [otherSubresource]);
}

/** Versions do not count, as the API server converts between them. */
const rulesOverlap = (a: Rule, b: Rule): boolean =>
  share(a.apiGroups, b.apiGroups) &&
  share(a.operations, b.operations) &&
  (a.resources ?? []).some((path) => b.resources?.some((other) => pathsOverlap(path, other)));

const rulesOf = ({ matchRules }: Group): Rule[] => matchRules.map(({ rule }) => rule);

/** What the API server's own admission plugins edit. They run again after any webhook has changed the object. */
const editedByPlugins: Rule = {
  apiGroups: ['', 'networking.k8s.io'],
  operations: ['*'],
  resources: ['pods/*', 'persistentvolumeclaims', 'persistentvolumes', 'nodes', 'ingresses'],
};

/**
 * Whether an edit by another mutating webhook can get this one reinvoked. The API server reinvokes only a webhook that
 * it called the first time, so a prefilter must not skip that first call. An earlier webhook counts if it, or a plugin,
 * may edit the object again in the second pass.
 */
function canCauseReinvocation(other: OtherWebhook, position: 'earlier' | 'later', group: Group): boolean {
  const editsAfterUs = position === 'later' || other.reinvocationPolicy === 'IfNeeded';
  const own = rulesOf(group).filter((rule) => editsAfterUs || rulesOverlap(rule, editedByPlugins));
  const overlaps = own.some((rule) => other.rules?.some((each) => rulesOverlap(rule, each)));
  return group.server.reinvocationPolicy === 'IfNeeded' && overlaps;
}

const reinvocationFix = "to skip compliant requests all the same, set reinvocationPolicy: 'Never'";

/** The hooks that a webhook's condition has to cover, or why no condition can do. `groups` are all of one route. */
export function hooksToCover(group: Group, groups: Group[]): HookRules[] | { withheld: string } {
  if (group.server.conditions.some(({ expression }) => /\bauthorizer\b/.test(expression)))
    return { withheld: 'its matchConditions use the authorizer, which is too costly to evaluate twice' };
  const covered = [...group.members];
  const index = groups.indexOf(group);
  for (const [at, other] of groups.entries()) {
    const position = at < index ? 'earlier' : 'later';
    const sharesNamespaces = share(group.local.namespaces ?? ['*'], other.local.namespaces ?? ['*']);
    const webhook = { rules: rulesOf(other), reinvocationPolicy: other.server.reinvocationPolicy };
    if (at === index || !sharesNamespaces || !canCauseReinvocation(webhook, position, group)) continue;
    // Our condition sees the object after an earlier webhook's edit, and at no version but its own.
    if (position === 'earlier' || other.server.target !== group.server.target)
      return { withheld: `it must be reinvoked after an edit by ${other.hooks[0]?.name}; ${reinvocationFix}` };
    covered.push(...other.members);
  }
  return covered;
}

/**
 * Names what a condition was compiled for, so that a group which the cluster's discovery has changed finds none. Rules
 * for /status are left out: discovery only removes those, which leaves a condition sound.
 */
export const prefilterKey = (covered: HookRules[]): string =>
  digestJson(
    covered.map(({ hook, matchRules }) => [
      hook.name,
      matchRules.filter(({ via }) => via !== 'metadata').map(({ via, rule }) => [via, rule]),
    ]),
  );

/** A false condition hides the errors of the others, which would have refused the request. This keeps those errors. */
const keepingErrors = (expression: string, conditions: MatchCondition[]): string =>
  conditions.length === 0
    ? expression
    : [`(${expression})`, ...conditions.map((condition) => `size([${condition.expression}\n]) == 0`)].join(' || ');

export function prefilterOf(group: Group, groups: Group[], compiled: Prefilters): Prefilter {
  const covered = hooksToCover(group, groups);
  if ('withheld' in covered) return covered;
  const expression = compiled[prefilterKey(covered)];
  return expression === undefined ? undefined : { expression: keepingErrors(expression, group.server.conditions) };
}

/** The API server calls configurations in the order of their names. */
function foreignCause(group: Group, others: Configuration[], ownName: string): Prefilter {
  for (const { metadata, webhooks = [] } of others) {
    // A canary edits nothing.
    if (metadata.name === ownName || /^podless-[^.]+\.canary$/.test(metadata.name)) continue;
    const position = metadata.name < ownName ? 'earlier' : 'later';
    const cause = webhooks.find((webhook) => canCauseReinvocation(webhook, position, group));
    if (cause)
      return { withheld: `it must be reinvoked after an edit by the webhook ${cause.name}; ${reinvocationFix}` };
  }
  return undefined;
}

/** The prefilter of each group in one cluster, whose other mutating webhooks matter too. */
export async function clusterPrefilters(
  client: KubeClient,
  project: string,
  groups: Group[],
  compiled: Prefilters,
): Promise<Prefilter[]> {
  let others: Promise<Configuration[]> | undefined;
  const prefilters = groups.map(async (group): Promise<Prefilter> => {
    const prefilter = prefilterOf(group, groups, compiled);
    if (!prefilter || 'withheld' in prefilter || group.server.reinvocationPolicy !== 'IfNeeded') return prefilter;
    others ??= client.list(MutatingWebhookConfiguration);
    try {
      return foreignCause(group, await others, configurationName(project)) ?? prefilter;
    } catch (error) {
      const cause = hasCode(error, 403) ? 'run "podless install"' : messageOf(error);
      return { withheld: `the cluster's other mutating webhooks cannot be listed; ${cause}` };
    }
  });
  return Promise.all(prefilters);
}

/** The webhooks with their prefilters, and the reasons for those that are withheld. */
export function withPrefilters(
  webhooks: Webhook[],
  prefilters: Prefilter[],
): { webhooks: Webhook[]; withheld: Record<string, string> } {
  const withheld: Record<string, string> = {};
  const filtered = webhooks.map((webhook, index) => {
    const { name, matchConditions = [] } = webhook;
    const prefilter = prefilters[index];
    if (!prefilter) return webhook;
    if ('expression' in prefilter && matchConditions.length < maxConditions)
      return { ...webhook, matchConditions: [...matchConditions, { name: prefilterName, ...prefilter }] };
    withheld[name] = 'withheld' in prefilter ? prefilter.withheld : 'it has too many matchConditions to take another';
    return webhook;
  });
  return { webhooks: filtered, withheld };
}

/** The prefilters less those that the API server has just refused. Undefined if its error is about something else. */
export function withoutRefused(error: unknown, sent: Webhook[], prefilters: Prefilter[]): Prefilter[] | undefined {
  const isTooLarge = hasCode(error, 413) || (hasCode(error, 500) && /too large|larger than max/.test(error.message));
  const causes = hasCode(error, 422) ? (error.details.causes ?? []) : [];
  const kept = prefilters.map((prefilter, index): Prefilter => {
    const at = sent[index]?.matchConditions?.findIndex(({ name }) => name === prefilterName) ?? -1;
    if (at < 0) return prefilter;
    if (isTooLarge) return { withheld: 'the configuration is too large with its conditions' };
    const cause = causes.find(({ field }) => field?.startsWith(`webhooks[${index}].matchConditions[${at}]`));
    // The message quotes the whole expression before it gives the reason.
    const reason = cause?.message
      ?.replace(/^Invalid value: "(\\.|[^"\\])*": /, '')
      .split('\n')[0]
      ?.slice(0, 200);
    return cause ? { withheld: `the API server refused its condition: ${reason}` } : prefilter;
  });
  return kept.some((prefilter, index) => prefilter !== prefilters[index]) ? kept : undefined;
}
