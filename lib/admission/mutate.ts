import { cloneJson } from '../core/json.ts';
import type { Settings } from '../core/settings/index.ts';
import type { AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { modeOf } from '../hooks/match-rules.ts';
import type { AnyObject } from '../kube/objects.ts';
import { exceptionFor } from './exceptions.ts';
import type { HookFinding } from './findings.ts';
import { isExempt, matchedVia, onlyUnblocksDeletion, passesFilters, requestObject } from './matching.ts';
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

/** Runs the mutators among `hooks` in order, each on the result of the one before. */
export async function mutateRequest(hooks: AdmissionHook[], review: Review): Promise<Mutation> {
  const { settings } = review.environment;
  const { operation, oldObject } = review.request;
  const findings: HookFinding[] = [];
  let { request } = review;
  // Validators skip an update that only unblocks deletion. They would no longer skip it after a mutator's edit.
  const skipped = isExempt(request, settings) || onlyUnblocksDeletion(request);
  for (const hook of skipped ? [] : hooks) {
    if (!appliesTo(hook, request, settings)) continue;
    const before = requestObject(request);
    const object = cloneJson(before);
    const call = { hook, object, oldObject: cloneJson(oldObject ?? undefined) };
    const own = await runHooks([call], { ...review, request });
    findings.push(...own);
    // Discard the edits of a failed hook: they may be incomplete, and a hook that timed out may still be running.
    if (own.some(({ failed }) => failed) || operation === 'DELETE') continue;
    if (modeOf(hook, settings) === 'warn') findings.push(...wouldChange(hook, before, object));
    else request = { ...request, object };
  }
  return { object: requestObject(request), findings };
}
