/** How a shell hook reaches the cluster. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../core/errors.ts';
import { fieldManager } from '../../core/names.ts';
import { beforeDeadline } from '../../core/time-limit.ts';
import { type Access, isRule, listed } from '../../hooks/access.ts';
import type { Invocation } from '../../hooks/context.ts';
import type { Backend } from '../../hooks/kube.ts';
import { noteSecretsReadBy } from '../../hooks/secrets.ts';
import { accessIn } from '../../hooks/shell-hook.ts';
import type { KubeClient } from '../../kube/client.ts';
import { type HookRun, isWebhook } from './hook-run.ts';
import { withoutCluster } from './workspace.ts';

/** Not `instanceof`, because hooks and the CLI that runs them are bundled apart. */
const isCluster = (backend: Backend): backend is KubeClient => 'connection' in backend;

/** The cluster that a backend reads from. An audit's backend wraps one, and a backend made of files has none. */
export const clusterBehind = (backend: Backend & { cluster?: KubeClient }): KubeClient | undefined =>
  isCluster(backend) ? backend : backend.cluster;

export const openBackend = async ({ environment, deadline, dryRun }: Invocation): Promise<Backend> =>
  environment.backend({ deadline, dryRun, fieldManager: fieldManager(environment.settings.name) });

/** The client for object operations. Undefined in a dry run, in an audit, and with no cluster. */
export async function writableCluster(invocation: Invocation): Promise<KubeClient | undefined> {
  const backend = invocation.dryRun ? undefined : await openBackend(invocation);
  return backend && isCluster(backend) ? backend : undefined;
}

/** The environment that points kubectl at the cluster for one run. */
export interface KubectlAccess {
  env: Record<string, string>;
  close?(): void;
}

const coversSecrets = (access: Access): boolean =>
  isRule(access)
    ? listed(access.apiGroups, '') && listed(access.resources, 'secrets')
    : /^secrets?$/i.test(access.kind);

async function connect(invocation: Invocation, folder: string, readsSecrets: boolean): Promise<KubectlAccess> {
  // A hook that never calls kubectl should still have time to answer.
  const timeout = invocation.deadline.within(invocation.deadline.remainingMs / 3);
  const backend = await beforeDeadline(openBackend(invocation), timeout);
  const connection = clusterBehind(backend)?.connection;
  if (!connection) throw new Error('the hook is running on files alone');
  const KUBECONFIG = join(folder, 'kubeconfig');
  const dryRun = !isCluster(backend) || Boolean(invocation.dryRun);
  if (!dryRun && !readsSecrets) {
    writeFileSync(KUBECONFIG, await beforeDeadline(connection.exportKubeconfig(), timeout), { mode: 0o600 });
    return { env: { KUBECONFIG } };
  }
  const { startKubectlProxy } = await import('./kubectl-proxy.ts');
  const onSecrets = (secrets: unknown[]): void => noteSecretsReadBy(invocation.hook, secrets);
  const { kubeconfig, close } = await startKubectlProxy(connection, { dryRun, onSecrets });
  writeFileSync(KUBECONFIG, kubeconfig, { mode: 0o600 });
  // kubectl caches by server address, and the proxy's is new each time.
  return { env: { KUBECONFIG, KUBECACHEDIR: folder }, close };
}

/** Writes a kubeconfig into the run's `folder`. Never rejects: with no cluster, kubectl itself fails and gives the reason. */
export async function kubectlAccess({ script, binding, invocation }: HookRun, folder: string): Promise<KubectlAccess> {
  const { reads = [], writes = [] } = accessIn(binding.definition, invocation.environment.settings);
  // A webhook with no permissions need not wait for the client to load.
  if (isWebhook(binding) && reads.length + writes.length === 0) {
    return {
      env: withoutCluster('this binding has no permissions; list what it reads under shell.reads in podless.yaml'),
    };
  }
  const readsSecrets = [...reads, ...writes, ...script.selections.map(({ kind }) => kind)].some(coversSecrets);
  return connect(invocation, folder, readsSecrets).catch((error) => ({ env: withoutCluster(messageOf(error)) }));
}

const forbidden = / cannot (\w+) resource "([^"]+)" in API group "([^"]*)"/;

/** If `message` is an RBAC denial, names the setting that would allow the request. */
export function permissionHint(message: string): string | undefined {
  const [, verb, resource, group] = forbidden.exec(message) ?? [];
  if (!verb) return undefined;
  const rule = `{ apiGroups: ["${group}"], resources: [${resource}], verbs: [${verb}] }`;
  return ['get', 'list', 'watch'].includes(verb)
    ? `to allow it, add ${rule} to shell.reads in podless.yaml`
    : `to allow it, add ${rule} to shell.writes in podless.yaml; a webhook binding also needs "sideEffects: NoneOnDryRun"`;
}
