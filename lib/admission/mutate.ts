import { cloneJson, isRecord, jsonEqual } from '../core/json.ts';
import type { Settings } from '../core/settings/index.ts';
import type { AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { modeOf, reinvocationPolicyOf } from '../hooks/match-rules.ts';
import type { AnyObject } from '../kube/objects.ts';
import { isBookkeeping, isRemoval } from './bookkeeping.ts';
import { exceptionFor } from './exceptions.ts';
import { type HookFinding, isAmong } from './findings.ts';
import { isExempt, isPodUpdate, matchedVia, passesFilters, requestObject } from './matching.ts';
import { withParent } from './parent.ts';
import { patchBetween } from './patch.ts';
import { type Review, runHooks } from './run-hooks.ts';

export interface Mutation {
  /** The request's own object if nothing ran, else an edited copy. */
  object: AnyObject;
  findings: HookFinding[];
}

function wouldChange(hook: AdmissionHook, before: AnyObject, after: AnyObject): HookFinding[] {
  const paths = patchBetween(before, after).map(({ path }) => path);
  return paths.length > 0 ? [{ hook: hook.name, verdict: 'warn', message: `would change ${paths.join(', ')}` }] : [];
}

const appliesTo = (hook: AdmissionHook, request: AdmissionRequest, settings: Settings): boolean =>
  hook.type === 'mutate' &&
  Boolean(matchedVia(hook, request)) &&
  passesFilters(hook, request, settings) &&
  !exceptionFor(hook, request, settings);

const needsReinvocation = (hook: AdmissionHook, last: Mutation, object: AnyObject): boolean =>
  reinvocationPolicyOf(hook) === 'IfNeeded' &&
  !last.findings.some(({ verdict, failed }) => failed || verdict === 'deny') &&
  !jsonEqual(last.object, object);

const isNamedList = (value: unknown): value is { name: string }[] =>
  Array.isArray(value) && value.every((item) => typeof item?.name === 'string');

/**
 * `mutated`, with a mutator's edits undone wherever the request itself changed nothing. The API server would refuse
 * most such edits, and the rest, such as a rewritten image, would restart a container that nobody asked to touch.
 */
function keepRequestedEdits(before: unknown, requested: unknown, mutated: unknown): unknown {
  if (jsonEqual(before, requested)) return requested;
  const [oldItems = [], newItems = [], mutatedItems = []] = [before, requested, mutated];
  if (isNamedList(oldItems) && isNamedList(newItems) && isNamedList(mutatedItems)) {
    if (!requested) return undefined;
    const named = (items: { name: string }[], name: string): unknown => items.find((item) => item.name === name);
    return newItems.flatMap((item) => {
      const oldItem = named(oldItems, item.name);
      // A mutator may remove an item that the request adds, and no other.
      return keepRequestedEdits(oldItem, item, named(mutatedItems, item.name)) ?? (oldItem ? item : []);
    });
  }
  if (!isRecord(before) || !isRecord(requested) || !isRecord(mutated)) return mutated;
  const keys = new Set([...Object.keys(requested), ...Object.keys(mutated)]);
  const fields = [...keys].map((key) => [key, keepRequestedEdits(before[key], requested[key], mutated[key])]);
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined));
}

/** Runs one mutator. The object that it returns is the request's own if the hook's edits do not count. */
async function runMutator(hook: AdmissionHook, review: Review): Promise<Mutation> {
  const { request, environment } = review;
  const before = requestObject(request);
  const edited = cloneJson(before);
  const call = {
    hook: withParent(hook, request),
    object: edited,
    oldObject: cloneJson(request.oldObject ?? undefined),
  };
  const findings = await runHooks([call], review);
  // Discard the edits of a failed hook: they may be incomplete, and a hook that timed out may still be running.
  if (findings.some(({ failed }) => failed) || request.operation === 'DELETE') return { object: before, findings };
  const object = isPodUpdate(request)
    ? { ...edited, spec: keepRequestedEdits(request.oldObject?.spec, before.spec, edited.spec) }
    : edited;
  if (modeOf(hook, environment.settings) !== 'warn') return { object, findings };
  return { object: before, findings: [...findings, ...wouldChange(hook, before, object)] };
}

/**
 * Runs the mutators among `hooks` in order, each on the result of the one before. The API server reinvokes a webhook
 * only for the edits of other webhooks, so a second pass here does the same for the hooks that share this one.
 */
export async function mutateRequest(hooks: AdmissionHook[], review: Review): Promise<Mutation> {
  const { settings } = review.environment;
  let { request } = review;
  // Validators spare these updates. They would no longer do so after a mutator's edit.
  const skipped = isExempt(request, settings) || isBookkeeping(request, settings.name) || isRemoval(request);
  const results = new Map<AdmissionHook, Mutation>();
  for (const [index, hook] of (skipped ? [] : [...hooks, ...hooks]).entries()) {
    const last = results.get(hook);
    const isDue = index < hooks.length || (last && needsReinvocation(hook, last, requestObject(request)));
    if (!isDue || !appliesTo(hook, request, settings)) continue;
    const { object, findings } = await runMutator(hook, { ...review, request });
    results.set(hook, {
      object,
      findings: [...(last?.findings.filter((each) => !isAmong(findings, each)) ?? []), ...findings],
    });
    if (request.object) request = { ...request, object };
  }
  return { object: requestObject(request), findings: [...results.values()].flatMap(({ findings }) => findings) };
}
