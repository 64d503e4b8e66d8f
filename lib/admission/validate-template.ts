/** Runs Pod validators on the Pod that a workload's template will become, and says their findings of the workload. */
import { clockMs } from '../core/deadline.ts';
import { jsonEqual } from '../core/json.ts';
import { Logger } from '../core/log.ts';
import type { AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { LimitRange, Namespace } from '../kube/kinds.ts';
import type { AnyObject } from '../kube/objects.ts';
import { type ClusterReads, clusterReads } from './cluster-reads.ts';
import type { HookFinding } from './findings.ts';
import { serverWouldCall, templatePathsOf } from './matching.ts';
import { mutateRequest } from './mutate.ts';
import { type LookUp, podAfterPlugins } from './plugins.ts';
import { type Review, runValidators } from './run-hooks.ts';
import { changedTemplates, podRequestOf, type Template, workloadField } from './templates.ts';

export interface TemplateReview extends Review {
  /** All the Pod mutators, which a template goes through first. */
  podMutators: AdmissionHook[];
  /** The other objects that are known beforehand, which include the namespace's LimitRanges. Default: none. */
  known?: LookUp;
  /** Set if the cluster has no others. */
  knowsAll?: boolean;
}

/** The request for a template's Pod, as validators would get it. */
type Prediction = AdmissionRequest & { object: AnyObject };

/** Filters hooks as the API server would for the Pod. It cannot for the workload, as their conditions refer to a Pod. */
async function matchingPod(
  pod: AdmissionRequest,
  hooks: AdmissionHook[],
  onError: boolean,
  namespaceLabels?: Record<string, string>,
): Promise<AdmissionHook[]> {
  const called = await Promise.all(
    hooks.map((hook) => serverWouldCall(hook, pod, namespaceLabels).catch(() => onError)),
  );
  return hooks.filter((_, index) => called[index]);
}

async function predict(template: Template, review: TemplateReview, lookUp: LookUp): Promise<Prediction> {
  const created = podRequestOf(review.request, template) as Prediction;
  const { podMutators } = review;
  const isSelective = created.namespace && podMutators.some(({ options }) => options.namespaceSelector);
  const [object, [namespace]] = await Promise.all([
    podAfterPlugins(created.object, lookUp),
    isSelective ? lookUp(Namespace, { name: created.namespace }) : [],
  ]);
  const request = { ...created, object };
  // If a condition cannot be evaluated, run the mutator and skip the validator. The real Pods are still validated.
  const mutators = await matchingPod(request, podMutators, true, namespace?.metadata.labels);
  const mutation = await mutateRequest(mutators, { ...review, request });
  return mutation.object === object ? request : { ...request, object: await podAfterPlugins(mutation.object, lookUp) };
}

/** A finding about `pod`, said of the workload whose template it comes from. */
export function ofWorkload(
  ofPod: HookFinding,
  { kind }: AdmissionRequest,
  pod: AnyObject,
  template: Template,
): HookFinding {
  const fate = ofPod.verdict === 'deny' && !ofPod.failed ? ' will be denied' : '';
  return {
    ...ofPod,
    message: `the Pods of this ${kind.kind}${fate}: ${ofPod.message}`,
    ...(ofPod.field && { field: workloadField(ofPod.field, pod, template) }),
  };
}

async function judge(
  validators: AdmissionHook[],
  pod: Prediction,
  template: Template,
  review: Review,
): Promise<HookFinding[]> {
  function restate(ofPod: HookFinding, { options }: AdmissionHook): HookFinding {
    const finding = ofWorkload(ofPod, review.request, pod.object, template);
    const isSoftened = finding.verdict === 'deny' && options.templates !== 'deny';
    return isSoftened ? { ...finding, verdict: 'warn', softened: 'template' } : finding;
  }
  const workload = { request: review.request, restate };
  // A hook that may deny the workload decides on its author. The others predict what its controller will be told.
  const byUser = Map.groupBy(
    validators,
    ({ options }) => (options.templates === 'deny' ? review.request : pod).userInfo,
  );
  const found = [...byUser].map(async ([userInfo, hooks]) => {
    const request = { ...pod, userInfo };
    return runValidators(await matchingPod(request, hooks, false), { ...review, request, workload });
  });
  return (await Promise.all(found)).flat();
}

/** The findings, reworded to say that they were reached without `unread`. */
function inDoubt(findings: HookFinding[], unread: string[]): HookFinding[] {
  if (unread.length === 0) return findings;
  return findings.map((finding) => {
    const message = finding.message.replace(/^(the Pods of this \w+) will be denied/, '$1 may be denied');
    return finding.failed
      ? finding
      : { ...finding, message: `${message} (could not read what they get from: ${unread.join(', ')})` };
  });
}

const failsAnew = (first: HookFinding[], second: HookFinding[]): boolean =>
  second.some(({ hook, failed }) => failed && !first.some((earlier) => earlier.hook === hook && earlier.failed));

/** A logger that keeps its records back until `release` passes them on or drops them. Later ones pass at once. */
function heldLog(target: Logger): { log: Logger; release(passOn: boolean): void } {
  let held: (() => void)[] | undefined = [];
  const write = (entry: () => void): unknown => (held ? held.push(entry) : entry());
  const log = new Logger({
    record: ({ level, message, ...fields }) => write(() => target[level](message, fields)),
    metrics: (metrics, dimensions) => write(() => target.child(dimensions).metrics(...metrics)),
  });
  function release(passOn: boolean): void {
    if (passOn) for (const entry of held ?? []) entry();
    held = undefined;
  }
  return { log, release };
}

/**
 * A good template costs no read. Only if it gets a finding is the Pod predicted again with what the cluster would give
 * it, such as the defaults of a LimitRange. Of the two answers, only the one that stands is logged.
 */
async function validateTemplate(
  validators: AdmissionHook[],
  template: Template,
  review: TemplateReview,
  reads: ClusterReads,
): Promise<HookFinding[]> {
  const { known, environment, deadline } = review;
  const startedAt = clockMs();
  const pod = await predict(template, review, known ?? (() => []));
  if (review.knowsAll) return judge(validators, pod, template, review);

  async function answerFor(
    predicted: Prediction,
  ): Promise<{ findings: HookFinding[]; release(passOn: boolean): void }> {
    const { log, release } = heldLog(environment.log);
    return {
      release,
      findings: await judge(validators, predicted, template, { ...review, environment: { ...environment, log } }),
    };
  }
  const first = await answerFor(pod);
  const hasTime = clockMs() - startedAt < deadline.remainingMs;
  if (first.findings.length === 0 || !hasTime) {
    first.release(true);
    return inDoubt(first.findings, ['other objects']);
  }
  const confirmed = await predict(template, review, (kind, where) =>
    (known && kind === LimitRange ? known : reads.lookUp)(kind, where),
  );
  const second = jsonEqual(confirmed, pod) ? undefined : await answerFor(confirmed);
  // With failurePolicy Ignore, a hook that fails only the second time would otherwise lose its denial.
  const answer = second && !failsAnew(first.findings, second.findings) ? second : first;
  for (const each of [first, second]) each?.release(each === answer);
  return inDoubt(answer.findings, [...reads.unread].sort());
}

/** The findings of Pod validators about the templates that a request for a workload adds or changes. */
export async function validateTemplates(validators: AdmissionHook[], review: TemplateReview): Promise<HookFinding[]> {
  const { request } = review;
  const reads = clusterReads(review);
  const uses = validators.flatMap((hook) => templatePathsOf(hook, request).map((path) => ({ hook, path })));
  const found = [...Map.groupBy(uses, ({ path }) => path)].flatMap(([path, same]) =>
    changedTemplates(request, path).map((template) =>
      validateTemplate(
        same.map(({ hook }) => hook),
        template,
        review,
        reads,
      ),
    ),
  );
  return (await Promise.all(found)).flat();
}
