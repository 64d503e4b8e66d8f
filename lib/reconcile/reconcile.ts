import { type DesiredRegistration, readRegistration } from '../admission/registration/index.ts';
import { conversionOf } from '../conversion/registration.ts';
import { messageOf } from '../core/errors.ts';
import type { Endpoint } from '../core/route-token.ts';
import type { HealthHook } from '../hooks/health.ts';
import { ensureStateNamespace, ForeignStackError, readStateNamespace, refuseTakeover } from '../kube/claim.ts';
import { readPause } from '../kube/pause.ts';
import { type Outcome, type Run, underLease } from '../kube/run.ts';
import type { DesiredState } from './desired-state.ts';
import { reconcileObjects } from './objects.ts';
import { type ProbeFailures, probeRoutes, registerConverters, registerWebhooks } from './registration.ts';

export interface ReconcileInput {
  stack: string;
  endpoint: Endpoint;
  desired: DesiredState;
  /** The function's package. */
  directory: string;
  healthHooks: HealthHook[];
}

// A changed registration takes a moment to reach the API server's admission chain.
const settleMs = 1000;

/** Throws ForeignStackError if another stage or stack serves the project in this cluster. */
export async function refuseForeignCluster({ client, settings }: Run, stack: string): Promise<void> {
  const [namespace, { mutate, validate }] = await Promise.all([
    readStateNamespace(client, settings.name),
    readRegistration(client, settings.name),
  ]);
  refuseTakeover([namespace, mutate, validate], settings.name, stack);
}

const failuresOf = (step: Promise<string[]>): Promise<string[]> => step.catch((error) => [messageOf(error)]);

/** Admission webhooks come first and conversion next, since either blocks the later writes while it is down. */
async function reconcileInOrder(
  run: Run,
  input: ReconcileInput,
  registration: DesiredRegistration,
  probeFailures: ProbeFailures,
): Promise<Outcome> {
  const { endpoint, desired, directory, healthHooks } = input;
  const webhooks = await registerWebhooks(run, registration, probeFailures);
  const converters = await failuresOf(registerConverters(run, registration, probeFailures));
  const objects = await reconcileObjects(run, {
    directory,
    desired,
    healthHooks,
    conversion: conversionOf(endpoint, run.settings),
    conversionAnswers: !probeFailures.convert,
    pause: await readPause(run.client, run.settings.name),
  }).catch((error) => ({ failures: [messageOf(error)] }));
  return { ...objects, failures: [...webhooks, ...converters, ...objects.failures] };
}

/** Reconciles one cluster. Undefined when another run holds the Lease. */
export async function reconcile(run: Run, input: ReconcileInput): Promise<Outcome | undefined> {
  const { stack, endpoint, desired } = input;
  const registration = { stack, endpoint, hooks: desired.hooks };
  const [probeFailures] = await Promise.all([probeRoutes(run, registration), refuseForeignCluster(run, stack)]);
  let leased = false;

  async function reconcileUnderLease(): Promise<Outcome | undefined> {
    await ensureStateNamespace(run.client, run.settings.name, stack);
    return underLease(run, { name: 'reconcile' }, (inner) => {
      leased = true;
      return reconcileInOrder(inner, input, registration, probeFailures);
    });
  }

  try {
    return await reconcileUnderLease();
  } catch (error) {
    if (leased || error instanceof ForeignStackError) throw error;
    // Our own webhook, if someone has broken its configuration, may be what refuses the write of the Lease.
    // Webhooks are never called for webhook configurations, so those can still be repaired.
    run.log.warn(`repairing the webhooks without the Lease: ${messageOf(error)}`);
    await registerWebhooks(run, registration, probeFailures);
    await run.deadline.sleep(settleMs);
    return reconcileUnderLease();
  }
}
