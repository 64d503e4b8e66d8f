import { cloneJson } from '../core/json.ts';
import type { AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { completePod } from '../kube/built-in-defaults.ts';
import type { AnyObject } from '../kube/objects.ts';
import { isBookkeeping, isRemoval } from './bookkeeping.ts';
import type { HookFinding } from './findings.ts';
import { isExempt, matchedVia, passesFilters, requestObject, serverWouldCall } from './matching.ts';
import { mutateRequest } from './mutate.ts';
import { toleratingOldSpec } from './old-pods.ts';
import { withParent } from './parent.ts';
import { aboutRemoval } from './removals.ts';
import { type Review, runHooks } from './run-hooks.ts';
import { podRequestOf, workloadField } from './templates.ts';

export interface ValidationReview extends Review {
  /** All the Pod mutators, which a workload's template goes through first. Default: those among the hooks. */
  podMutators?: AdmissionHook[];
  /** The namespace's LimitRanges, where they are known. They give a template's containers their default resources. */
  limitRanges?: AnyObject[];
}

function runValidators(validators: AdmissionHook[], review: Review): Promise<HookFinding[]> {
  const { request, environment } = review;
  const narrowed = isRemoval(request) ? aboutRemoval : toleratingOldSpec;
  const calls = validators
    .filter((hook) => passesFilters(hook, request, environment.settings))
    // Copies, as a validator that sorts a list in place must not change what another sees.
    .map((hook) => ({
      hook: withParent(narrowed(hook, request), request),
      object: cloneJson(requestObject(request)),
      oldObject: cloneJson(request.oldObject ?? undefined),
    }));
  return runHooks(calls, review);
}

/** Filters hooks by their match conditions, which refer to a Pod, so the API server cannot apply them to a workload. */
async function matchingPod(pod: AdmissionRequest, hooks: AdmissionHook[], onError: boolean): Promise<AdmissionHook[]> {
  const called = await Promise.all(hooks.map((hook) => serverWouldCall(hook, pod).catch(() => onError)));
  return hooks.filter((_, index) => called[index]);
}

async function validateTemplate(
  validators: AdmissionHook[],
  mutators: AdmissionHook[],
  review: ValidationReview,
): Promise<HookFinding[]> {
  const pod = podRequestOf(review.request, review.limitRanges);
  if (!pod) return [];
  // If a condition cannot be evaluated, run the mutator and skip the validator. The real Pods are still validated.
  const mutation = await mutateRequest(await matchingPod(pod, mutators, true), { ...review, request: pod });
  // A mutator may have added a container, which gets its defaults too. It may be a constant of the hook's, hence the copy.
  const object = cloneJson(mutation.object);
  completePod(object, review.limitRanges);
  // A hook that may deny the workload decides on its author. The others predict what its controller will be told.
  const byUser = Map.groupBy(
    validators,
    ({ options }) => (options.templates === 'deny' ? review.request : pod).userInfo,
  );
  function restate(ofPod: HookFinding, { options }: AdmissionHook): HookFinding {
    const denies = ofPod.verdict === 'deny';
    const finding = {
      ...ofPod,
      message: `the Pods of this ${review.request.kind.kind}${denies && !ofPod.failed ? ' will be denied' : ''}: ${ofPod.message}`,
      ...(ofPod.field && { field: workloadField(ofPod.field, object, requestObject(review.request)) }),
    };
    return denies && options.templates !== 'deny' ? { ...finding, verdict: 'warn', softened: 'template' } : finding;
  }
  const workload = { request: review.request, restate };
  const found = [...byUser].map(async ([userInfo, hooks]) => {
    const request = { ...pod, object, userInfo };
    return runValidators(await matchingPod(request, hooks, false), { ...review, request, workload });
  });
  return (await Promise.all(found)).flat();
}

/** Runs the validators among `hooks` concurrently, and gives all their findings. */
export async function validateRequest(hooks: AdmissionHook[], review: ValidationReview): Promise<HookFinding[]> {
  const { request, environment, podMutators = hooks } = review;
  if (isExempt(request, environment.settings) || isBookkeeping(request, environment.settings.name)) return [];
  const direct: AdmissionHook[] = [];
  const ofTemplate: AdmissionHook[] = [];
  for (const hook of hooks) {
    const via = hook.type === 'validate' && matchedVia(hook, request);
    if (via) (via === 'template' ? ofTemplate : direct).push(hook);
  }
  if (ofTemplate.length === 0) return runValidators(direct, review);
  const mutators = podMutators.filter(({ type }) => type === 'mutate');
  return (await Promise.all([runValidators(direct, review), validateTemplate(ofTemplate, mutators, review)])).flat();
}
