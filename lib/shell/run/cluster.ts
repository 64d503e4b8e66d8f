import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/errors.ts';
import { fieldManager } from '../../core/names.ts';
import { beforeDeadline } from '../../core/time-limit.ts';
import type { Invocation } from '../../hooks/context.ts';
import type { Backend } from '../../hooks/kube.ts';
import { accessIn } from '../../hooks/shell-hook.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type HookRun, isWebhook } from './hook-run.ts';
import { withoutCluster } from './workspace.ts';

/** Not `instanceof`, because hooks and the CLI that runs them are bundled apart. */
const isCluster = (backend: Backend): backend is KubeClient => 'connection' in backend;

/** The cluster that a backend reads from: an audit's stands on one, and one made of files on none. */
export const clusterBehind = (backend: Backend & { cluster?: KubeClient }): KubeClient | undefined =>
  isCluster(backend) ? backend : backend.cluster;

export const openBackend = async ({ environment, deadline, dryRun }: Invocation): Promise<Backend> =>
  environment.backend({ deadline, dryRun, fieldManager: fieldManager(environment.settings.name) });

/** Undefined when nothing may be stored. */
export async function writableCluster(invocation: Invocation): Promise<KubeClient | undefined> {
  const backend = invocation.dryRun ? undefined : await openBackend(invocation);
  return backend && isCluster(backend) ? backend : undefined;
}

/** What points kubectl at the cluster for one run. */
export interface KubectlAccess {
  env: Record<string, string>;
  close?(): void;
}

async function connect(invocation: Invocation, folder: string): Promise<KubectlAccess> {
  // A hook that never calls kubectl should still have time to answer.
  const patience = invocation.deadline.within(invocation.deadline.remainingMs / 3);
  const backend = await beforeDeadline(openBackend(invocation), patience);
  const connection = clusterBehind(backend)?.connection;
  if (!connection) throw new Error('the hook is running on files alone');
  const KUBECONFIG = join(folder, 'kubeconfig');
  if (isCluster(backend) && !invocation.dryRun) {
    writeFileSync(KUBECONFIG, await beforeDeadline(connection.exportKubeconfig(), patience), { mode: 0o600 });
    return { env: { KUBECONFIG } };
  }
  const { kubeconfig, close } = await (await import('./dry-run-proxy.ts')).startDryRunProxy(connection);
  writeFileSync(KUBECONFIG, kubeconfig, { mode: 0o600 });
  // kubectl caches by server address, and the proxy's is new each time.
  return { env: { KUBECONFIG, KUBECACHEDIR: folder }, close };
}

/** Never rejects: without a cluster it is kubectl that fails, with the reason. `folder` is the run's own. */
export async function kubectlAccess({ binding, invocation }: HookRun, folder: string): Promise<KubectlAccess> {
  const { reads = [], writes = [] } = accessIn(binding.definition, invocation.environment.settings);
  // Such a webhook need not wait for the client to load.
  if (isWebhook(binding) && reads.length + writes.length === 0) {
    return { env: withoutCluster('this binding has no rights; list what it reads under shell.reads in podless.yaml') };
  }
  return connect(invocation, folder).catch((error) => ({ env: withoutCluster(messageOf(error)) }));
}
