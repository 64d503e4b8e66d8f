/** The mutating phase of admission: each webhook in turn, then reinvocation. */
import { failureOf, type HookFinding } from '../admission/findings.ts';
import { templatePathsOf } from '../admission/matching.ts';
import type { Mutation } from '../admission/mutate.ts';
import { patchBetween } from '../admission/patch.ts';
import { podAfterPlugins } from '../admission/plugins.ts';
import { changedTemplates, podRequestOf, type Template } from '../admission/templates.ts';
import { ofWorkload } from '../admission/validate-template.ts';
import { jsonEqual, parseJson, printJson } from '../core/json.ts';
import type { AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { hooksOfType } from '../hooks/index.ts';
import { reinvocationPolicyOf } from '../hooks/match-rules.ts';
import { type AnyObject, groupKind, groupOf } from '../kube/objects.ts';
import { applyDefaults } from './defaults.ts';
import { type Admission, reviewAt, reviewFor, versionsFor } from './request.ts';
import { isDenial, simulateMutation } from './review.ts';

/** Undefined if the API server would not call the webhook. A failed conversion denies, whatever the hooks' modes. */
async function callWebhook(hooks: AdmissionHook[], admission: Admission): Promise<Mutation | undefined> {
  const { cluster, object: before } = admission;
  const original = reviewFor(admission);
  const [apiVersion] = hooks.flatMap((hook) => versionsFor(hook, admission, original));
  if (!apiVersion) return undefined;
  try {
    const review = await reviewAt(apiVersion, admission);
    const mutation = await simulateMutation(hooks, review);
    if (!mutation) return undefined;
    const { object, findings } = mutation;
    if (!review.request.object || jsonEqual(object, review.request.object)) return { object: before, findings };
    const defaulted = applyDefaults(parseJson(printJson(object)), cluster.mapper);
    return { object: await cluster.atVersion(defaulted, before.apiVersion), findings };
  } catch (error) {
    return { object: before, findings: hooks.map((hook) => failureOf(hook, error)) };
  }
}

/** The object after the API server's own admission plugins, which run before the webhooks in each pass. */
export async function afterPlugins(
  { object, operation, namespace }: Admission,
  isComplete = false,
): Promise<AnyObject> {
  return operation === 'CREATE' && groupKind(object) === 'Pod'
    ? podAfterPlugins(object, namespace.known, isComplete)
    : object;
}

/** A custom kind may have a `spec.template` that is no Pod's, so only a validator's `workloads` can tell. */
function templatesOf({ object, cluster }: Admission, request: AdmissionRequest): Template[] {
  if (['', 'apps', 'batch'].includes(groupOf(object.apiVersion))) return changedTemplates(request);
  const paths = hooksOfType(cluster.hooks, 'validate').flatMap((hook) => templatePathsOf(hook, request));
  return [...new Set(paths)].flatMap((path) => changedTemplates(request, path));
}

const isReinvoked = (hook: AdmissionHook): boolean => reinvocationPolicyOf(hook) === 'IfNeeded';

/** Calls the webhooks that are due, in order, up to the first denial. `lastSeen` is the object as each one left it. */
async function runPass(
  admission: Admission,
  lastSeen: Map<AdmissionHook[], AnyObject>,
  isDue: (hooks: AdmissionHook[], object: AnyObject) => boolean,
): Promise<Mutation> {
  let { object } = admission;
  const findings: HookFinding[] = [];
  for (const hooks of admission.cluster.mutatingWebhooks) {
    const called = isDue(hooks, object) && (await callWebhook(hooks, { ...admission, object }));
    if (!called) continue;
    object = called.object;
    lastSeen.set(hooks, object);
    findings.push(...called.findings);
    if (findings.some(isDenial)) break;
  }
  return { object, findings };
}

/** As in the API server, a second pass reinvokes each webhook after whose call the object changed. */
export async function callMutatingWebhooks(admission: Admission): Promise<Mutation> {
  const lastSeen = new Map<AdmissionHook[], AnyObject>();
  const first = await runPass(admission, lastSeen, () => true);
  if (first.object === admission.object || first.findings.some(isDenial)) return first;
  const second = await runPass(
    { ...admission, object: await afterPlugins({ ...admission, object: first.object }) },
    lastSeen,
    (hooks, object) => hooks.every(isReinvoked) && !jsonEqual(lastSeen.get(hooks) ?? object, object),
  );
  const added = second.findings.filter((finding) => !first.findings.some((old) => jsonEqual(old, finding)));
  return { object: second.object, findings: [...first.findings, ...added] };
}

/** Warns of each mutator that changes its own result, as it would whenever the API server reinvokes it. */
async function runEachTwice(admission: Admission): Promise<Mutation & { denials: HookFinding[] }> {
  let { object } = admission;
  const findings: HookFinding[] = [];
  for (const hook of admission.cluster.mutatingWebhooks.flat()) {
    const called = await callWebhook([hook], { ...admission, object });
    const denials = called?.findings.filter(isDenial) ?? [];
    if (denials.length > 0) return { object, findings, denials };
    const once = called?.object ?? object;
    const mayRepeat = once !== object && isReinvoked(hook);
    object = once;
    const twice = mayRepeat && (await callWebhook([hook], { ...admission, object }));
    const paths = twice ? patchBetween(once, twice.object).map(({ path }) => path) : [];
    const message = `is not idempotent: run again on its own result, it changes ${paths.join(', ')}`;
    if (paths.length > 0) findings.push({ hook: hook.name, verdict: 'warn', message });
  }
  return { object, findings, denials: [] };
}

export interface MutatorTrial {
  /** A warning for each mutator that is not idempotent, and the denials that a workload's Pods would get. */
  findings: HookFinding[];
  /** For a workload, one of its Pods before the mutators and after them. */
  pod?: { received: AnyObject; object: AnyObject };
}

/** Tries the mutators on the object, if they `changed` it, and on the Pod of a workload's template. */
export async function tryMutators(admission: Admission, changed: boolean): Promise<MutatorTrial> {
  const findings = changed ? (await runEachTwice(admission)).findings : [];
  const { request } = reviewFor(admission);
  const [template] = templatesOf(admission, request);
  const created = template && podRequestOf(request, template);
  if (!template || !created?.object) return { findings };
  const pod = await podAfterPlugins(created.object, admission.namespace.known);
  const tried = await runEachTwice({
    ...admission,
    object: pod,
    oldObject: undefined,
    operation: 'CREATE',
    userInfo: created.userInfo,
  });
  const denials = tried.denials.map((denial) => ofWorkload(denial, request, tried.object, template));
  return { findings: [...findings, ...tried.findings, ...denials], pod: { received: pod, object: tried.object } };
}
