import { readRegistration } from '../admission/registration/index.ts';
import { afterRepairs } from '../apply/repair.ts';
import type { ApplyInput } from '../apply/run.ts';
import { conversionOf } from '../conversion/registration.ts';
import { messageOf } from '../core/errors.ts';
import type { Endpoint } from '../core/route-token.ts';
import { ensureStateNamespace, ForeignStackError, readStateNamespace, refuseTakeover } from '../kube/claim.ts';
import { readPause } from '../kube/pause.ts';
import { type Outcome, type Run, underLease } from '../kube/run.ts';
import { applyInputOf, type FunctionPackage, reconcileObjects } from './objects.ts';
import { probeRoutes, registerConverters, registerWaking, registerWebhooks } from './registration.ts';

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

async function isApplyPaused({ client, settings }: Run): Promise<boolean> {
  const pause = await readPause(client, settings.name);
  return Boolean(pause.all || pause.apply);
}

/** Reconciles one cluster. Undefined when another run holds the Lease. */
export async function reconcile(run: Run, input: ReconcileInput): Promise<Outcome | undefined> {
  const { stack, endpoint, desired } = input;
  const registration = {
    stack,
    endpoint,
    hooks: desired.hooks,
    prefilters: desired.prefilters[run.settings.cluster.name],
  };
  const [probeFailures] = await Promise.all([probeRoutes(run, registration), refuseForeignCluster(run, stack)]);
  let leased = false;

  async function applyInput(current: Run): Promise<ApplyInput> {
    const conversion = (crdName: string) => conversionOf(endpoint, current.settings, crdName);
    return applyInputOf(current, input, { conversion, answers: !probeFailures.convert });
  }

  /** Admission webhooks come first and conversion next, since either blocks the later writes while it is down. */
  async function reconcileInOrder(held: Run): Promise<Outcome> {
    leased = true;
    const asFailures = (error: unknown): string[] => [messageOf(error)];
    const webhooks = await Promise.all([
      registerWebhooks(held, registration, probeFailures),
      registerWaking(held, registration, desired.functions.includes('wake')),
    ]);
    const converters = await registerConverters(held, registration, probeFailures).catch(asFailures);
    const apply = async (): Promise<string[]> => reconcileObjects(held, await applyInput(held));
    const objects = (await isApplyPaused(held)) ? [] : await apply().catch(asFailures);
    return { failures: [...webhooks.flat(), ...converters, ...objects] };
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
    // A webhook among the manifests may be the cause too.
    if (await isApplyPaused(run)) return reconcileUnderLease();
    return afterRepairs(run, await applyInput(run), reconcileUnderLease);
  }
}
