/** Groups hooks into as few webhooks as possible, while keeping the rules narrow and the mutators in order. */
import { canonicalJson } from '../../core/json.ts';
import type { Settings } from '../../core/settings/index.ts';
import { sortedUnique } from '../../core/text.ts';
import type { MatchCondition } from '../../hooks/admission.ts';
import {
  type AdmissionInfo,
  conditionsOf,
  type MatchRule,
  modeOf,
  needsParent,
  reinvocationPolicyOf,
} from '../../hooks/match-rules.ts';
import { groupKind } from '../../kube/objects.ts';
import { type LabelSelector, toSelector } from '../../kube/selectors.ts';

export interface HookRules {
  hook: AdmissionInfo;
  matchRules: MatchRule[];
}

/** The webhook fields that only the API server acts on. Hooks that differ in these cannot share a webhook. */
interface ServerFilters {
  /** A kind at one version, because a webhook is called only once, at the version of its first matching rule. */
  target: string;
  failurePolicy: 'Fail' | 'Ignore';
  namespaceSelector?: LabelSelector;
  conditions: MatchCondition[];
  reinvocationPolicy?: 'IfNeeded' | 'Never';
}

/** The filters that the function checks again for each hook, so hooks that differ in these may share a webhook. */
interface LocalFilters {
  namespaces?: string[];
  labels?: LabelSelector;
}

export interface Group {
  server: ServerFilters;
  local: LocalFilters;
  hooks: AdmissionInfo[];
  matchRules: MatchRule[];
  /** Each hook, with those of its rules that are in this group. */
  members: HookRules[];
}

// API Gateway takes 10,240 bytes of request line and headers.
const maxListLength = 6000;

function targetOf({ via, kind, workload }: MatchRule, hook: AdmissionInfo): string {
  if (via === 'template') return workload ? `templates of ${workload.apiVersion} ${workload.kind}` : 'templates';
  return kind ? `${kind.apiVersion} ${kind.kind}` : canonicalJson(hook.targets);
}

function singleHookGroups({ hook, matchRules }: HookRules, settings: Settings): Group[] {
  const { namespaces, namespaceSelector, labels, templates, failurePolicy = 'Fail' } = hook.options;
  return [...Map.groupBy(matchRules, (match) => targetOf(match, hook))].map(([target, own]) => {
    // A Pod validator's labels and conditions refer to the Pod, so the function applies them to the template itself.
    const ofTemplate = own[0]?.via === 'template';
    // An objectSelector would be matched against a Scale or an Eviction, and not against its parent.
    const carriesLabels = !ofTemplate && !own.some((match) => needsParent(hook, match));
    // A hook that can only warn must not block anything by being unreachable.
    const canDeny = modeOf(hook, settings) === 'enforce' && (!ofTemplate || templates === 'deny');
    return {
      hooks: [hook],
      matchRules: [...own],
      members: [{ hook, matchRules: own }],
      server: {
        target,
        failurePolicy: canDeny ? failurePolicy : 'Ignore',
        namespaceSelector: namespaceSelector && toSelector(namespaceSelector),
        conditions: ofTemplate ? [] : conditionsOf(hook),
        reinvocationPolicy: hook.type === 'mutate' ? reinvocationPolicyOf(hook) : undefined,
      },
      local: {
        namespaces: namespaces && sortedUnique(namespaces),
        labels: labels && carriesLabels ? toSelector(labels) : undefined,
      },
    };
  });
}

const requestsOf = ({ matchRules }: Group): string[] =>
  matchRules.flatMap(({ rule }) => rule.resources.flatMap((path) => rule.operations.map((verb) => `${verb} ${path}`)));

const isUnfiltered = ({ local }: Group): boolean => !local.namespaces && !local.labels;

function canJoin(group: Group, single: Group): boolean {
  if (canonicalJson(group.server) !== canonicalJson(single.server)) return false;
  if (group.hooks.reduce((length, { name }) => length + name.length + 2, 0) > maxListLength) return false;
  if (canonicalJson(group.local) === canonicalJson(single.local)) return true;
  // The API server reports only one webhook's denial, so join a webhook that gets all these requests anyway.
  const received = new Set(requestsOf(group));
  return isUnfiltered(group) && requestsOf(single).every((request) => received.has(request));
}

function mayOverlap(a: Group, b: Group): boolean {
  const [first, second] = [a.matchRules[0]?.kind, b.matchRules[0]?.kind];
  return !first || !second || groupKind(first) === groupKind(second);
}

/** `hooks` must be all mutators or all validators, in run order. */
export function groupHooks(hooks: HookRules[], settings: Settings): Group[] {
  const singles = hooks
    .filter(({ hook }) => modeOf(hook, settings) !== 'off')
    .flatMap((hookRules) => singleHookGroups(hookRules, settings));
  const ordered = hooks[0]?.hook.type === 'mutate';
  if (!ordered) singles.sort((a, b) => Number(isUnfiltered(b)) - Number(isUnfiltered(a)));
  const groups: Group[] = [];
  for (const single of singles) {
    // Mutating webhooks are called in turn, so a mutator may join only the last one that can see its objects.
    const candidates = ordered ? groups.filter((group) => mayOverlap(group, single)).slice(-1) : groups;
    const group = candidates.find((candidate) => canJoin(candidate, single));
    group?.hooks.push(...single.hooks);
    group?.matchRules.push(...single.matchRules);
    group?.members.push(...single.members);
    if (!group) groups.push(single);
  }
  return groups;
}
