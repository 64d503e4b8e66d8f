/** What happens in the clusters around `serverless deploy` and `serverless remove`. */

import { readRegistration } from '../../admission/registration/index.ts';
import { messageOf } from '../../core/errors.ts';
import { hasIdentity, stackAnnotation } from '../../core/names.ts';
import { routeUrl } from '../../core/route-token.ts';
import type { Settings } from '../../core/settings/index.ts';
import { removeFinalizersAfterLastRun } from '../../events/finalizers.ts';
import { ForeignStackError, readStateNamespace } from '../../kube/claim.ts';
import type { Run } from '../../kube/run.ts';
import { commandFor } from '../../operations/finding.ts';
import { refuseWhileConverting, uninstall } from '../../operations/uninstall.ts';
import { refuseForeignCluster } from '../../reconcile/reconcile.ts';
import { printRoles, stackCanManage } from '../auth/access-entries.ts';
import { openRun } from '../auth/user-client.ts';
import { claimNameOf, configurationOf, readDeployed } from './deployed.ts';
import { preflight, refuseDroppedClusters, refuseGenerationJump, skippedClusters, skipVariable } from './preflight.ts';
import type { Report, Service } from './protocol.ts';
import { loadStack, type Stack } from './stack.ts';

const unskippedClusters = ({ clusters }: Stack): Settings[] =>
  clusters.filter(({ cluster }) => !skippedClusters().includes(cluster.name));

export async function beforeDeploy(service: Service): Promise<Report> {
  const stack = await loadStack(service);
  const deployed = await readDeployed(stack);
  if (deployed) {
    refuseDroppedClusters(stack, deployed);
    refuseGenerationJump(stack, deployed);
  }
  const results = await Promise.all(unskippedClusters(stack).map((settings) => preflight(stack, settings, deployed)));
  const refusals = results.flatMap(({ refusal }) => refusal ?? []);
  if (refusals.length > 0) throw new Error(`nothing was deployed.\n${refusals.join('\n')}`);
  return { notices: [], warnings: results.flatMap(({ warning }) => warning ?? []) };
}

async function accessEntryNotices(stack: Stack): Promise<string[]> {
  const { clusters, service } = stack;
  const unmanaged = clusters.filter(({ cluster: { eks } }) => eks && !stackCanManage(eks, service.region));
  if (unmanaged.length === 0) return [];
  const roles = stack.functions
    .filter(({ name }) => hasIdentity(name))
    .map(async (one) => [one.name, (await configurationOf(stack, one.definition.name)).Role] as const);
  const command = `install --roles ${printRoles(new Map(await Promise.all(roles)))}`;
  return [
    'podless: a stack makes access entries only in its own region and account. After a first deploy, or one that adds ' +
      "a function, run this with credentials of the cluster's account:",
    ...unmanaged.map((settings) => `  ${commandFor({ settings }, command)}`),
  ];
}

/** The events function is dropped with its last hook, so it cannot remove that hook's finalizers itself. */
async function releaseFinalizers(stack: Stack): Promise<string[]> {
  if (stack.functions.some(({ name }) => name === 'events')) return [];
  const deployed = await readDeployed(stack);
  const warnings = unskippedClusters(stack).map(async (settings) => {
    // The check before the deploy has already warned of a cluster that cannot be reached.
    const run = await openRun({ cluster: settings.cluster.name }, settings).catch(() => undefined);
    try {
      if (run && deployed && (await isServedBy(run, deployed.name))) await removeFinalizersAfterLastRun(run);
      return [];
    } catch (error) {
      const fix = commandFor({ settings }, 'install --prune');
      return `finalizers of hooks that are gone may be left, until you run "${fix}": ${messageOf(error)}`;
    }
  });
  return (await Promise.all(warnings)).flat();
}

export async function afterDeploy(service: Service): Promise<Report> {
  const stack = await loadStack(service);
  const [notices, warnings] = await Promise.all([accessEntryNotices(stack), releaseFinalizers(stack)]);
  return { notices, warnings };
}

/** A cluster that no stack has claimed counts as ours. */
async function isServedBy(run: Run, name: string): Promise<boolean> {
  try {
    await refuseForeignCluster(run, name);
    return true;
  } catch (error) {
    if (error instanceof ForeignStackError) return false;
    throw error;
  }
}

/** Undefined for a cluster that the stack does not serve. With no `reconcile` deployed, only its claim shows that. */
async function openForRemoval(settings: Settings, claimName: string, isDeployed: boolean): Promise<Run | undefined> {
  const run = await openRun({ cluster: settings.cluster.name }, settings);
  if (!(await isServedBy(run, claimName)) || !(isDeployed || (await isClaimed(run)))) return undefined;
  await refuseWhileConverting(run);
  return run;
}

async function isClaimed({ client, settings: { name } }: Run): Promise<boolean> {
  const objects = [await readStateNamespace(client, name), ...Object.values(await readRegistration(client, name))];
  return objects.some((object) => object?.metadata.annotations?.[stackAnnotation]);
}

/** Runs `step` on all clusters at once, and fails with every failure. */
async function onEach<T>(clusters: Settings[], step: (settings: Settings, index: number) => Promise<T>): Promise<T[]> {
  const results = await Promise.allSettled(clusters.map(step));
  const failures = results.flatMap((result, index) =>
    result.status === 'rejected' ? `${clusters[index]?.cluster.name}: ${messageOf(result.reason)}` : [],
  );
  if (failures.length === 0) return results.map((result) => (result as PromiseFulfilledResult<T>).value);
  throw new Error(
    `the stack stays, since a cluster may still call it.\n${failures.join('\n')}\n` +
      `If a cluster is gone, or was uninstalled already, name it in ${skipVariable}.`,
  );
}

/** Uninstalls from every cluster, but changes none until all have passed the checks. */
export async function beforeRemove(service: Service): Promise<Report> {
  const stack = await loadStack(service);
  const deployed = await readDeployed(stack);
  if (deployed) refuseDroppedClusters(stack, deployed);
  const claimName = deployed?.name ?? (await claimNameOf(stack));
  const clusters = unskippedClusters(stack);
  const runs = await onEach(clusters, (settings) => openForRemoval(settings, claimName, Boolean(deployed)));
  const notices = await onEach(clusters, async ({ cluster }, index) => {
    const run = runs[index];
    if (run) await uninstall(run, stack.project.hooks);
    return `podless: ${run ? 'uninstalled from' : 'this stack does not serve'} ${cluster.name}`;
  });
  return { notices, warnings: [] };
}

export async function pageUrls(service: Service): Promise<Report> {
  const stack = await loadStack(service);
  const deployed = stack.functions.some(({ name }) => name === 'page') ? await readDeployed(stack) : undefined;
  if (!deployed) throw new Error(`the stage "${service.stage}" has no page deployed`);
  const endpoint = { url: deployed.url, secret: deployed.secrets[0] as string };
  const notices = stack.clusters.map(({ cluster: { name } }) => `${name} ${routeUrl(endpoint, 'page', name)}`);
  return { notices, warnings: [] };
}
