/** Reviews one existing object as if it were being created. */
import type { HookFinding } from '../admission/findings.ts';
import { matchedVia } from '../admission/matching.ts';
import type { LookUp } from '../admission/plugins.ts';
import type { AdmissionHook } from '../hooks/admission.ts';
import type { Resource } from '../kube/discovery.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { simulatedEnvironment } from '../simulator/environment.ts';
import { liveNamespace } from '../simulator/namespaces.ts';
import { reviewOf, type Surroundings, simulateValidation } from '../simulator/review.ts';
import { readCache } from './read-cache.ts';
import { isCopyOfTemplate } from './workloads.ts';

export interface Reviewed {
  object: AnyObject;
  /** The names of the validators that ran. */
  ran: string[];
  /** The names of the validators that see the object's Pod template, and not the object itself. */
  ofTemplate: string[];
  findings: HookFinding[];
}

export interface ReviewerOptions {
  resource: Resource;
  validators: AdmissionHook[];
  mutators: AdmissionHook[];
  /** The objects that complete a template. */
  known: LookUp;
  showsErrors?: boolean;
}

const userInfo = { username: 'podless:audit', groups: [] };

/** Each page gets its own, with a new read cache, so that hooks never see reads older than the page. */
export function reviewerOf(run: Run, options: ReviewerOptions): (object: AnyObject) => Promise<Reviewed> {
  const { resource, validators, mutators, known, showsErrors } = options;
  const readerFor = readCache(run.client);
  return async (object) => {
    const { namespace } = object.metadata;
    const reader = readerFor(object);
    const called = new Set<string>();
    const environment = simulatedEnvironment({ ...run, showsErrors, batchesReviews: true }, () => reader);
    environment.onReview = (hook) => called.add(hook);
    const surroundings: Surroundings = { environment, namespace: { ...liveNamespace(reader, namespace), known } };
    const review = reviewOf({ object, operation: 'CREATE', userInfo, dryRun: true }, resource, surroundings);
    const ofTemplate = validators.filter((hook) => matchedVia(hook, review.request) === 'template');
    const due = isCopyOfTemplate(object) ? validators.filter((hook) => !ofTemplate.includes(hook)) : validators;
    const findings = await simulateValidation(due, mutators, review);
    const ran = due.map(({ name }) => name).filter((name) => called.has(name));
    return { object, ran, ofTemplate: ofTemplate.map(({ name }) => name), findings };
  };
}
