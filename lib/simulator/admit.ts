/** The API server's admission chain, with no cluster. */
import { failureOf, type HookFinding } from '../admission/findings.ts';
import { isExempt } from '../admission/matching.ts';
import { jsonEqual } from '../core/json.ts';
import { silentLog } from '../core/log.ts';
import type { AdmissionHook } from '../hooks/admission.ts';
import { hooksOfType } from '../hooks/index.ts';
import type { AnyObject } from '../kube/objects.ts';
import { asCreated } from './defaults.ts';
import type { Write } from './environment.ts';
import { afterPlugins, callMutatingWebhooks, type MutatorTrial, tryMutators } from './mutation.ts';
import { selectorKeyOf, storedNamespace } from './namespaces.ts';
import type { OfflineCluster } from './offline-cluster.ts';
import { type Admission, reviewAt, reviewFor, versionsFor } from './request.ts';
import { isDenial, type SimulatedRequest, simulateValidation } from './review.ts';

export interface AdmissionResult extends Pick<MutatorTrial, 'pod'> {
  allowed: boolean;
  findings: HookFinding[];
  /** The object before the mutators, and after them. */
  received: AnyObject;
  object: AnyObject;
}

export interface Observers {
  onWrite?(write: Write): void;
  onReview?(hook: string): void;
  /** Stands for the API server's own validation, which comes between the mutators and the validators. */
  validate?(mutated: AnyObject): Promise<HookFinding[]>;
}

async function callValidatingWebhooks(admission: Admission): Promise<HookFinding[]> {
  const { hooks } = admission.cluster;
  const original = reviewFor(admission);
  const findings: HookFinding[] = [];
  const calls = hooksOfType(hooks, 'validate').flatMap((hook) =>
    versionsFor(hook, admission, original).map((apiVersion) => ({ hook, apiVersion })),
  );
  for (const [apiVersion, same] of Map.groupBy(calls, (call) => call.apiVersion)) {
    const validators = same.map(({ hook }) => hook);
    try {
      const review = await reviewAt(apiVersion, admission);
      findings.push(...(await simulateValidation(validators, hooksOfType(hooks, 'mutate'), review)));
    } catch (error) {
      findings.push(...validators.map((hook) => failureOf(hook, error)));
    }
  }
  return findings;
}

const createsObject = ({ operation, subresource }: SimulatedRequest): boolean => operation === 'CREATE' && !subresource;

async function runChain(admission: Admission, validate?: Observers['validate']): Promise<AdmissionResult> {
  // `cluster.receive` has done all that the plugins do without other objects.
  const received = await afterPlugins(admission, true);
  const { object, findings } = await callMutatingWebhooks({ ...admission, object: received });
  if (!findings.some(isDenial)) {
    const invalid = (await validate?.(object)) ?? [];
    const validated = createsObject(admission) ? asCreated(object, admission.cluster.mapper) : object;
    const found = await callValidatingWebhooks({ ...admission, object: validated });
    // A cluster would stop at an invalid object. Going on shows all that is wrong at once, but a hook may well throw.
    findings.push(...invalid, ...found.filter(({ failed }) => !(failed && invalid.some(isDenial))));
  }
  return { allowed: !findings.some(isDenial), findings, received, object };
}

/**
 * Runs the mutators, then the validators, as a cluster would. The request's objects come from `cluster.receive`.
 * If the cluster lacks the object's Namespace, a guess about its labels must not be what lets the object in.
 */
export async function simulateAdmission(
  cluster: OfflineCluster,
  request: SimulatedRequest,
  { onWrite, onReview, validate }: Observers = {},
): Promise<AdmissionResult> {
  const { object, parent = object } = request;
  const { store } = cluster;
  const { namespace: name = '' } = parent.metadata;
  const creating = createsObject(request) ? object : undefined;
  const guessed = new Set<AdmissionHook>();
  const namespace = storedNamespace(store, name, (hook) => Boolean(guessed.add(hook)));
  const admission = {
    ...request,
    cluster,
    namespace,
    environment: { ...cluster.environment(creating, onWrite), onReview },
  };
  if (isExempt(reviewFor(admission).request, admission.environment.settings)) {
    const findings = (await validate?.(object)) ?? [];
    return { allowed: !findings.some(isDenial), findings, received: object, object };
  }
  let result = await runChain(admission, validate);
  const assume = (what: string): unknown => store.assumptions.add(`Namespace ${name} was not given, so ${what}`);
  const assumeMatch = (hook: AdmissionHook): unknown =>
    assume(`it was assumed to match the namespaceSelector of ${hook.name}`);
  for (const hook of guessed) assumeMatch(hook);

  // The further runs are only trials, so their logs and writes are dropped.
  const trial = (selects: (hook: AdmissionHook) => boolean): Admission => ({
    ...admission,
    namespace: storedNamespace(store, name, selects),
    environment: { ...cluster.environment(creating), log: silentLog, onReview },
  });
  if (cluster.mutatingWebhooks.length === 0) return result;
  const guessedInTrial = new Set<AdmissionHook>();
  const { findings: tried, pod } = await tryMutators(
    { ...trial((hook) => Boolean(guessedInTrial.add(hook))), object: result.received, dryRun: true },
    !jsonEqual(result.received, result.object),
  );
  const denying = tried.filter(isDenial).map(({ hook }) => hook);
  for (const hook of guessedInTrial) if (denying.includes(hook.name)) assumeMatch(hook);
  // A mutator that was only assumed to run may have repaired what a validator would deny.
  for (const mutator of [...guessed].filter(({ type }) => type === 'mutate')) {
    if (!result.allowed) break;
    const without = await runChain(
      trial((hook) => selectorKeyOf(hook) !== selectorKeyOf(mutator)),
      validate,
    );
    if (without.allowed) continue;
    assume(`${mutator.name} may not run there, and an object that passes only with it was denied`);
    result = without;
  }
  return { ...result, allowed: result.allowed && denying.length === 0, findings: [...result.findings, ...tried], pod };
}
