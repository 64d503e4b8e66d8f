import { clockMs, type Deadline } from '../core/deadline.ts';
import { cloneJson } from '../core/json.ts';
import type { Metric } from '../core/log.ts';
import { beforeDeadline, startAlone, startInBatch } from '../core/time-limit.ts';
import type { AdmissionContext, AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { type HookEnvironment, hookContext } from '../hooks/context.ts';
import { hookError, PublicError } from '../hooks/failure.ts';
import { defaultTimeoutSeconds, isNamespaceRequest, subresourceOf } from '../hooks/match-rules.ts';
import { noteSecrets, withoutSecretsReadBy } from '../hooks/secrets.ts';
import type { AnyObject } from '../kube/objects.ts';
import { isRemoval } from './bookkeeping.ts';
import { applyEnforcement, failureOf, type HookFinding, returnedFindings, withTexts } from './findings.ts';
import { passesFilters, requestObject } from './matching.ts';
import { toleratingOldSpec } from './old-pods.ts';
import { withParent } from './parent.ts';
import { aboutRemoval } from './removals.ts';

export interface Review {
  request: AdmissionRequest;
  environment: HookEnvironment;
  /** When the API server stops waiting. Hooks time out a little earlier, so that the response can name them. */
  deadline: Deadline;
  /** Set if `request` is for the Pod of a template: the real request, and how to say a finding of that workload. */
  workload?: { request: AdmissionRequest; restate(finding: HookFinding, hook: AdmissionHook): HookFinding };
}

/** A hook, with its own copies of the objects, which it may edit. */
export interface HookCall {
  hook: AdmissionHook;
  object: AnyObject;
  oldObject: AnyObject | undefined;
}

interface Execution {
  call: HookCall;
  context: AdmissionContext;
  deadline: Deadline;
  startedAt: number;
  /** Set once the hook has returned or thrown. */
  outcome?: { returned: unknown; endedAt: number } | { thrown: unknown };
}

// The API server rounds its timeout up to a second, and a cold start has already used some of it.
const marginMs = 1500;

const timeoutOf = ({ hook }: HookCall): number => hook.options.timeoutSeconds ?? defaultTimeoutSeconds;

function limitMsOf(timeoutSeconds: number, caller: Deadline): number {
  const availableMs = Math.min(caller.remainingMs, timeoutSeconds * 1000);
  return availableMs - Math.min(marginMs, availableMs / 2);
}

function prepare(call: HookCall, { request, environment, deadline: caller }: Review): Execution {
  const { hook, object, oldObject } = call;
  const deadline = caller.within(limitMsOf(timeoutOf(call), caller));
  const { operation, userInfo, dryRun = false } = request;
  const namespace = isNamespaceRequest(request) ? '' : (request.namespace ?? '');
  const fields = { object, oldObject, operation, namespace, userInfo, dryRun, request };
  const context = hookContext({ hook, environment, deadline, dryRun }, fields);
  noteSecrets([object, oldObject]);
  environment.onReview?.(hook.name);
  return { call, deadline, startedAt: 0, context };
}

/** Runs each hook up to its first `await`. They share one time limit, as setting one costs more than most hooks do. */
async function startAll(calls: HookCall[], review: Review): Promise<Execution[]> {
  let executions: Execution[] | undefined;
  const prepareAll = (): Execution[] => calls.map((call) => prepare(call, review));
  function start(): void {
    executions = prepareAll();
    for (const execution of executions) {
      execution.startedAt = clockMs();
      try {
        execution.outcome = { returned: execution.call.hook.run(execution.context), endedAt: clockMs() };
      } catch (thrown) {
        execution.outcome = { thrown };
      }
    }
  }
  const timeout = await new Promise((resolve) => {
    if (calls.every(({ hook }) => hook.mustEnd)) return resolve(start());
    (review.environment.batchesReviews ? startInBatch : startAlone)({
      limitMs: () => limitMsOf(Math.max(...calls.map(timeoutOf)), review.deadline),
      start: () => resolve(start()),
      onError: resolve,
    });
  });
  executions ??= prepareAll();
  for (const execution of executions) {
    execution.outcome ??= {
      thrown: execution.startedAt ? timeout : new PublicError('not run, as an earlier hook took all the time'),
    };
  }
  return executions;
}

const isPromise = (value: unknown): value is PromiseLike<unknown> =>
  typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';

function failed({ call: { hook }, context }: Execution, error: unknown, { request, environment }: Review): HookFinding {
  if (environment.showsErrors) return failureOf(hook, error);
  const { cause, errorId, publicText } = hookError(error, hook.name, request.uid);
  if (publicText !== cause) context.log.error(`failed: ${cause}`, { errorId, uid: request.uid });
  return failureOf(hook, publicText);
}

async function findingsOf(execution: Execution, review: Review): Promise<HookFinding[]> {
  const { call, outcome, deadline } = execution;
  const { hook, object } = call;
  if (!outcome || 'thrown' in outcome) return [failed(execution, outcome?.thrown, review)];
  try {
    if (isPromise(outcome.returned)) {
      outcome.returned = await beforeDeadline(outcome.returned, deadline);
      outcome.endedAt = clockMs();
    }
    // Returning the object that it edited is a natural thing for a mutator to do.
    if (hook.type === 'mutate' && outcome.returned === object) return [];
    return returnedFindings(outcome.returned).map((finding) => ({ hook: hook.name, ...withTexts(finding, String) }));
  } catch (error) {
    outcome.endedAt = clockMs();
    return [failed(execution, error, review)];
  }
}

function logOutcome(
  { context: { log }, startedAt, outcome }: Execution,
  findings: HookFinding[],
  request: AdmissionRequest,
): void {
  const endedAt = outcome && 'endedAt' in outcome ? outcome.endedAt : clockMs();
  const metrics: Metric[] = [{ name: 'HookDuration', value: startedAt && endedAt - startedAt, unit: 'Milliseconds' }];
  if (findings.some(({ failed }) => failed)) metrics.push({ name: 'HookFailures', value: 1 });
  else if (findings.some(({ verdict }) => verdict === 'deny')) metrics.push({ name: 'Denials', value: 1 });
  else if (findings.length > 0) metrics.push({ name: 'Warnings', value: 1 });
  log.metrics(...metrics);
  if (findings.length === 0) return;
  const { uid, operation, kind, namespace, userInfo, dryRun = false } = request;
  // The options of an exec have no metadata.
  const { name = request.name || undefined, generateName } = requestObject(request).metadata ?? {};
  const target = { kind: kind.kind, subresource: subresourceOf(request), namespace, name: name ?? generateName };
  const about = { uid, dryRun, operation, ...target, user: userInfo.username, groups: userInfo.groups };
  for (const { verdict, message, field, failed, softened } of findings)
    log[failed ? 'error' : 'info'](message, { verdict, softened, field, ...about });
}

/** Runs hooks concurrently. A hook that throws or times out yields a failed finding, so this never rejects. */
export async function runHooks(calls: HookCall[], review: Review): Promise<HookFinding[]> {
  if (calls.length === 0) return [];
  const { request, environment, workload } = review;
  const executions = await startAll(calls, review);
  const found = await Promise.all(executions.map((execution) => findingsOf(execution, review)));
  return executions.flatMap((execution, index) => {
    const { hook } = execution.call;
    const findings = (found[index] ?? [])
      .map((finding) => ({
        ...finding,
        ...withTexts(finding, (text) => withoutSecretsReadBy(hook, text, request.object)),
      }))
      .map((finding) => applyEnforcement(finding, hook, request, environment.settings))
      .map((finding) => workload?.restate(finding, hook) ?? finding);
    logOutcome(execution, findings, workload?.request ?? request);
    return findings;
  });
}

/** Runs those of `validators` whose filters the request passes. */
export function runValidators(validators: AdmissionHook[], review: Review): Promise<HookFinding[]> {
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
