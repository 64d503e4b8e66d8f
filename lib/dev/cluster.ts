import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { unregister } from '../admission/registration/index.ts';
import { conversionBlockers, unregisterConversion } from '../conversion/registration.ts';
import { Deadline } from '../core/deadline.ts';
import type { Logger } from '../core/log.ts';
import { fieldManager, stackAnnotation, stateNamespace } from '../core/names.ts';
import { controllerManager } from '../core/programs.ts';
import type { Settings } from '../core/settings/index.ts';
import { removeFinalizers } from '../events/finalizers.ts';
import { workFolder } from '../hooks/load/modules.ts';
import { KubeClient } from '../kube/client.ts';
import { type KubeconfigChoice, localConnection } from '../kube/connection.ts';
import { ignoring } from '../kube/errors.ts';
import { Namespace } from '../kube/kinds.ts';
import type { Run } from '../kube/run.ts';
import type { Project } from '../project/load.ts';
import { removeIdentities } from '../rbac/install.ts';
import { controllersAdvice, type LocalCluster, startCluster } from './local/cluster.ts';

export interface DevCluster {
  /** Whether dev started this cluster, and so has to stop it. */
  isOwn: boolean;
  /** The path of a kubeconfig whose current context is this cluster. */
  kubeconfig: string;
  kubectl: string;
  runFor(settings: Settings, log: Logger): Run;
  close(): Promise<void>;
}

/** Not every source of an API server has a controller manager, and dev is still of use without one. */
async function startOwnCluster(log: Logger): Promise<LocalCluster> {
  const controllers = Boolean(await controllerManager());
  if (!controllers) log.warn(`workloads will get no Pods without a kube-controller-manager; ${controllersAdvice}`);
  return startCluster({ controllers });
}

/** Only an explicit kubeconfig chooses another cluster, so that dev never lands on production by accident. */
export async function openCluster(directory: string, choice: KubeconfigChoice, log: Logger): Promise<DevCluster> {
  const own = choice.kubeconfig ? undefined : await startOwnCluster(log);
  const connection = localConnection(own ?? choice);
  const kubeconfig = join(workFolder(directory), own ? 'kubeconfig' : 'chosen.kubeconfig');
  writeFileSync(kubeconfig, await connection.exportKubeconfig(), { mode: 0o600 });
  return {
    isOwn: Boolean(own),
    kubeconfig,
    kubectl: own?.kubectl ?? 'kubectl',
    runFor: (settings, log) => ({
      settings,
      log,
      deadline: new Deadline(),
      client: KubeClient.connect(connection, { fieldManager: fieldManager(settings.name) }),
    }),
    async close() {
      rmSync(kubeconfig, { force: true });
      await own?.stop();
    },
  };
}

/** Removes the webhooks, finalizers and RBAC that depend on dev running. Applied objects and stored state stay. */
export async function leaveCluster(run: Run, { hooks }: Project): Promise<void> {
  await unregister(run);
  await removeFinalizers(run, hooks);
  const blockers = await conversionBlockers(run);
  for (const blocker of blockers) run.log.warn(`conversion stays pointed at this machine, as ${blocker}`);
  if (blockers.length === 0) await unregisterConversion(run);
  await removeIdentities(run.client, run.settings.name);
  const unclaimed = { metadata: { annotations: { [stackAnnotation]: null } } };
  await run.client.patch(Namespace, { name: stateNamespace(run.settings.name) }, unclaimed).catch(ignoring(404));
}
