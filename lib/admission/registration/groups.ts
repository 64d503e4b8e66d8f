/** Sorts hooks into as few webhooks as keeps the rules narrow and the mutators in order. */
import { canonicalJson } from '../../core/json.ts';
import type { Settings } from '../../core/settings/index.ts';
import { sortedUnique } from '../../core/text.ts';
import type { MatchCondition } from '../../hooks/admission.ts';
import { type AdmissionInfo, conditionsOf, type MatchRule, modeOf } from '../../hooks/match-rules.ts';
import { groupKind } from '../../kube/objects.ts';
import { type LabelSelector, toSelector } from '../../kube/selectors.ts';

export interface HookRules {
  hook: AdmissionInfo;
  matchRules: MatchRule[];
}

/** What only the API server can act on. Hooks that differ here cannot share a webhook. */
interface ServerFilters {
  /** A kind at one version, since a webhook is called once, at the version of its first matching rule. */
  subject: string;
  failurePolicy: 'Fail' | 'Ignore';
  namespaceSelector?: LabelSelector;
  conditions: MatchCondition[];
}

/** What the function checks again by itself. */
interface LocalFilters {
  namespaces?: string[];
  labels?: LabelSelector;
}

export interface Group {
  server: ServerFilters;
  local: LocalFilters;
  hooks: AdmissionInfo[];
  matchRules: MatchRule[];
}

// API Gateway takes 10,240 bytes of request line and headers.
const maxListLength = 6000;

function subjectOf({ via, kind }: MatchRule, hook: AdmissionInfo): string {
  if (via === 'template') return 'templates';
  return kind ? `${kind.apiVersion} ${kind.kind}` : canonicalJson(hook.targets);
}

function groupsOfOne({ hook, matchRules }: HookRules, settings: Settings): Group[] {
  const { namespaces, namespaceSelector, labels, templates, failurePolicy = 'Fail' } = hook.options;
  return [...Map.groupBy(matchRules, (reach) => subjectOf(reach, hook))].map(([subject, own]) => {
    // A Pod validator's labels and conditions speak of the Pod, so the function applies them to the template.
    const ofTemplate = subject === 'templates';
    // A hook that can only warn must not block anything by being unreachable.
    const canDeny = modeOf(hook, settings) === 'enforce' && (!ofTemplate || templates === 'deny');
    return {
      hooks: [hook],
      matchRules: own,
      server: {
        subject,
        failurePolicy: canDeny ? failurePolicy : 'Ignore',
        namespaceSelector: namespaceSelector && toSelector(namespaceSelector),
        conditions: ofTemplate ? [] : conditionsOf(hook),
      },
      local: {
        namespaces: namespaces && sortedUnique(namespaces),
        labels: labels && !ofTemplate ? toSelector(labels) : undefined,
      },
    };
  });
}

const requestsOf = ({ matchRules }: Group): string[] =>
  matchRules.flatMap(({ rule }) => rule.resources.flatMap((path) => rule.operations.map((verb) => `${verb} ${path}`)));

const isUnfiltered = ({ local }: Group): boolean => !local.namespaces && !local.labels;

function canJoin(group: Group, one: Group): boolean {
  if (canonicalJson(group.server) !== canonicalJson(one.server)) return false;
  if (group.hooks.reduce((length, { name }) => length + name.length + 2, 0) > maxListLength) return false;
  if (canonicalJson(group.local) === canonicalJson(one.local)) return true;
  // The API server reports only one webhook's denial, so join a webhook that gets all these requests anyway.
  const received = new Set(requestsOf(group));
  return isUnfiltered(group) && requestsOf(one).every((request) => received.has(request));
}

function mayOverlap(a: Group, b: Group): boolean {
  const [first, second] = [a.matchRules[0]?.kind, b.matchRules[0]?.kind];
  return !first || !second || groupKind(first) === groupKind(second);
}

/** `hooks` are of one binding type, in run order. */
export function groupHooks(hooks: HookRules[], settings: Settings): Group[] {
  const singles = hooks
    .filter(({ hook }) => modeOf(hook, settings) !== 'off')
    .flatMap((reached) => groupsOfOne(reached, settings));
  const ordered = hooks[0]?.hook.type === 'mutate';
  if (!ordered) singles.sort((a, b) => Number(isUnfiltered(b)) - Number(isUnfiltered(a)));
  const groups: Group[] = [];
  for (const one of singles) {
    // Mutating webhooks are called in turn, so a mutator may join only the last one that can see its objects.
    const candidates = ordered ? groups.filter((group) => mayOverlap(group, one)).slice(-1) : groups;
    const group = candidates.find((candidate) => canJoin(candidate, one));
    group?.hooks.push(...one.hooks);
    group?.matchRules.push(...one.matchRules);
    if (!group) groups.push(one);
  }
  return groups;
}
