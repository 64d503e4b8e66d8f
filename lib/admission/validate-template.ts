/** Runs Pod validators on the Pod that a workload's template will become, and says their findings of the workload. */
import { messageOf } from '../core/errors.ts';
import { jsonEqual } from '../core/json.ts';
import { Logger } from '../core/log.ts';
import { memoize } from '../core/memoize.ts';
import { beforeDeadline } from '../core/time-limit.ts';
import type { AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { hasCode } from '../kube/errors.ts';
import { Namespace } from '../kube/kinds.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { HookFinding } from './findings.ts';
import { serverWouldCall, templatePathsOf } from './matching.ts';
import { mutateRequest } from './mutate.ts';
import { type LookUp, lookUpIn, podAfterPlugins } from './plugins.ts';
import { type Review, runValidators } from './run-hooks.ts';
import { changedTemplates, podRequestOf, type Template, workloadField } from './templates.ts';

export interface TemplateReview extends Review {
  /** All the Pod mutators, which a template goes through first. */
  podMutators: AdmissionHook[];
  /** The other objects that are known without asking the cluster. Default: none. */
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

/** `unread` names the kinds that the prediction lacks. */
async function judge(
  validators: AdmissionHook[],
  { pod, template, unread = [] }: { pod: Prediction; template: Template; unread?: string[] },
  review: Review,
): Promise<HookFinding[]> {
  function restate(ofPod: HookFinding, { options }: AdmissionHook): HookFinding {
    const denies = ofPod.verdict === 'deny';
    const isSure = unread.length === 0;
    const fate = denies && !ofPod.failed ? ` ${isSure ? 'will' : 'may'} be denied` : '';
    const doubt = isSure ? '' : ` (could not read what they get from: ${unread.join(', ')})`;
    const finding = {
      ...ofPod,
      message: `the Pods of this ${review.request.kind.kind}${fate}: ${ofPod.message}${doubt}`,
      ...(ofPod.field && { field: workloadField(ofPod.field, pod.object, template) }),
    };
    return denies && options.templates !== 'deny' ? { ...finding, verdict: 'warn', softened: 'template' } : finding;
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

/** Reads each thing once, in a third of the time that is left. A kind that cannot be read is added to `unread`. */
function clusterLookUp({ environment, deadline: caller }: Review, unread: Set<string>): LookUp {
  const deadline = caller.within(caller.remainingMs / 3);
  const read = memoize(async (apiVersion: string, kind: string, namespace: string, name: string) => {
    const where = { namespace: namespace || undefined, name };
    const lookUp = async (): Promise<AnyObject[]> =>
      lookUpIn(await environment.backend({ deadline }))({ apiVersion, kind }, where);
    return beforeDeadline(lookUp(), deadline).catch((error) => {
      const advice = hasCode(error, 403) ? '; run "podless install"' : '';
      environment.log.warn(`cannot read ${kind} objects to confirm a finding: ${messageOf(error)}${advice}`);
      unread.add(kind);
      return [];
    });
  });
  return ({ apiVersion, kind }, { namespace = '', name = '' }) => read(apiVersion, kind, namespace, name);
}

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
 * it, such as the defaults of a LimitRange. The first answer's log is held back until it is known to stand.
 */
async function validateTemplate(
  validators: AdmissionHook[],
  template: Template,
  review: TemplateReview,
): Promise<HookFinding[]> {
  const { known = () => [], environment } = review;
  const pod = await predict(template, review, known);
  if (review.knowsAll) return judge(validators, { pod, template }, review);
  const { log, release } = heldLog(environment.log);
  const findings = await judge(validators, { pod, template }, { ...review, environment: { ...environment, log } });
  const unread = new Set<string>();
  const confirmed = findings.length > 0 ? await predict(template, review, clusterLookUp(review, unread)) : pod;
  const stands = unread.size === 0 && jsonEqual(confirmed, pod);
  release(stands);
  return stands ? findings : judge(validators, { pod: confirmed, template, unread: [...unread].sort() }, review);
}

/** The findings of Pod validators about the templates that a request for a workload adds or changes. */
export async function validateTemplates(validators: AdmissionHook[], review: TemplateReview): Promise<HookFinding[]> {
  const { request } = review;
  const uses = validators.flatMap((hook) => templatePathsOf(hook, request).map((path) => ({ hook, path })));
  const found = [...Map.groupBy(uses, ({ path }) => path)].flatMap(([path, same]) =>
    changedTemplates(request, path).map((template) =>
      validateTemplate(
        same.map(({ hook }) => hook),
        template,
        review,
      ),
    ),
  );
  return (await Promise.all(found)).flat();
}
