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

/** Webhooks first and conversion next, since a dead one of either blocks the writes that follow. */
async function passes(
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

/** One pass over one cluster. Undefined when another run holds the Lease. */
export async function reconcile(run: Run, input: ReconcileInput): Promise<Outcome | undefined> {
  const { stack, endpoint, desired } = input;
  const registration = { stack, endpoint, hooks: desired.hooks };
  const [probeFailures] = await Promise.all([probeRoutes(run, registration), refuseForeignCluster(run, stack)]);
  let leased = false;

  async function leasedPasses(): Promise<Outcome | undefined> {
    await ensureStateNamespace(run.client, run.settings.name, stack);
    return underLease(run, { name: 'reconcile' }, (inner) => {
      leased = true;
      return passes(inner, input, registration, probeFailures);
    });
  }

  try {
    return await leasedPasses();
  } catch (error) {
    if (leased || error instanceof ForeignStackError) throw error;
    // Our own registration, edited and dead, may be what refuses the Lease. Admission never guards registrations.
    run.log.warn(`repairing the webhooks without the Lease: ${messageOf(error)}`);
    await registerWebhooks(run, registration, probeFailures);
    await run.deadline.sleep(settleMs);
    return leasedPasses();
  }
}
