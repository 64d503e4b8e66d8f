import { readRegistration, unregister } from '../admission/registration/index.ts';
import { removeReports } from '../audit/reports/index.ts';
import { conversionBlockers, unregisterConversion } from '../conversion/registration.ts';
import { scheduledFunctions, stackAnnotation, stateNamespace } from '../core/names.ts';
import { removeFinalizers } from '../events/finalizers.ts';
import type { Hook } from '../hooks/index.ts';
import { ignoring } from '../kube/errors.ts';
import { ConfigMap, Lease, Namespace } from '../kube/kinds.ts';
import { describeObject } from '../kube/objects.ts';
import { pauseTarget } from '../kube/pause.ts';
import type { Run } from '../kube/run.ts';
import { eventually, removeIdentities } from '../rbac/install.ts';
import { isAllowed } from '../rbac/live.ts';
import { clusterAnnotation } from '../rbac/objects.ts';
import { withdrawAll } from '../status/index.ts';

export async function refuseWhileConverting(run: Run): Promise<void> {
  const blockers = await conversionBlockers(run);
  if (blockers.length > 0)
    throw new Error(`nothing was removed, as\n${blockers.map((line) => `  ${line}`).join('\n')}`);
}

const settleMs = 1000;

/** Takes the scheduled functions' permissions away, as they may run on for a while and put back what is removed. */
async function stopScheduledFunctions({ client, settings, log }: Run): Promise<string[]> {
  const remove = (): Promise<string[]> => removeIdentities(client, settings.name, scheduledFunctions);
  // The API server goes on calling a deleted webhook for a moment.
  const removed = await remove().catch(() => client.api.deadline.sleep(settleMs).then(remove));
  const namespace = stateNamespace(settings.name);
  const lease = { verb: 'update', group: 'coordination.k8s.io', resource: 'leases', name: 'reconcile', namespace };
  const claim = { verb: 'update', group: '', resource: 'namespaces', name: namespace };
  const answers = (): Promise<boolean[]> =>
    Promise.all([lease, claim].map((grant) => isAllowed(client, settings.name, 'reconcile', grant)));
  if (!(await eventually(client, async () => !(await answers()).includes(true)))) {
    log.warn(
      'reconcile has permissions that podless did not install, and will register again for as long as it is deployed',
    );
  }
  return removed;
}

/** The inventory and the checkpoints stay, so that a later deployment goes on where this one stopped. */
async function releaseNamespace({ client, settings }: Run): Promise<void> {
  const namespace = stateNamespace(settings.name);
  const unmarked = { metadata: { annotations: { [stackAnnotation]: null, [clusterAnnotation]: null } } };
  await Promise.all([
    ...scheduledFunctions.map((name) => client.delete(Lease, { name, namespace })),
    client.delete(ConfigMap, pauseTarget(settings.name)),
  ]);
  await client.patch(Namespace, { name: namespace }, unmarked).catch(ignoring(404));
}

/**
 * Removes all that calls or waits for the functions, their identities and reports; gives a line for each change.
 * It deletes nothing that was applied or that hooks made. After a failure it can be run again.
 */
export async function uninstall(run: Run, hooks: Hook[]): Promise<string[]> {
  await refuseWhileConverting(run);
  const registered = Object.values(await readRegistration(run.client, run.settings.name)).filter(Boolean);
  // Unregister first, as a dead webhook could refuse the next step, and then again, as reconcile may have run
  // meanwhile.
  await unregister(run);
  const scheduled = await stopScheduledFunctions(run);
  await unregister(run);
  // Finalizers go before conversion, as a hook may watch a version that is then no longer served.
  const finalizers = await removeFinalizers(run, hooks);
  await unregisterConversion(run);
  const others = await removeIdentities(run.client, run.settings.name);
  await releaseNamespace(run);
  await withdrawAll(run);
  const reports = await removeReports(run);
  return [
    ...registered.map((configuration) => `deleted ${describeObject(configuration)}`),
    ...(finalizers > 0 ? [`removed finalizers: ${finalizers}`] : []),
    ...reports,
    ...[...scheduled, ...others].sort(),
  ];
}
