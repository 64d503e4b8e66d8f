import { readRegistration } from '../admission/registration/index.ts';
import { conversionOf } from '../conversion/registration.ts';
import { messageOf } from '../core/errors.ts';
import type { Endpoint } from '../core/route-token.ts';
import { ensureStateNamespace, ForeignStackError, readStateNamespace, refuseTakeover } from '../kube/claim.ts';
import { readPause } from '../kube/pause.ts';
import { type Outcome, type Run, underLease } from '../kube/run.ts';
import { type FunctionPackage, reconcileObjects } from './objects.ts';
import { probeRoutes, registerConverters, registerWebhooks } from './registration.ts';

export interface ReconcileInput extends FunctionPackage {
  stack: string;
  endpoint: Endpoint;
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

/** Reconciles one cluster. Undefined when another run holds the Lease. */
export async function reconcile(run: Run, input: ReconcileInput): Promise<Outcome | undefined> {
  const { stack, endpoint, desired } = input;
  const registration = { stack, endpoint, hooks: desired.hooks };
  const [probeFailures] = await Promise.all([probeRoutes(run, registration), refuseForeignCluster(run, stack)]);
  let leased = false;

  /** Admission webhooks come first and conversion next, since either blocks the later writes while it is down. */
  async function reconcileInOrder(held: Run): Promise<Outcome> {
    leased = true;
    const asFailures = (error: unknown): string[] => [messageOf(error)];
    const webhooks = await registerWebhooks(held, registration, probeFailures);
    const converters = await registerConverters(held, registration, probeFailures).catch(asFailures);
    const pause = await readPause(held.client, held.settings.name);
    const conversion = (crdName: string) => conversionOf(endpoint, held.settings, crdName);
    const converter = { conversion, answers: !probeFailures.convert };
    const objects = pause.all || pause.apply ? [] : await reconcileObjects(held, input, converter).catch(asFailures);
    return { failures: [...webhooks, ...converters, ...objects] };
  }

  async function reconcileUnderLease(): Promise<Outcome | undefined> {
    await ensureStateNamespace(run.client, run.settings.name, stack);
    return underLease(run, { name: 'reconcile' }, reconcileInOrder);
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
