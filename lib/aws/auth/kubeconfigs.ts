/** Credentials for clusters that the functions cannot sign in to with IAM. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type FunctionName, stateNamespace } from '../../core/names.ts';
import { Secret } from '../../kube/kinds.ts';
import { kubeconfigPrinter } from '../../kube/print-kubeconfig.ts';
import type { Run } from '../../kube/run.ts';
import { eventually } from '../../rbac/install.ts';
import { identityLabels } from '../../rbac/objects.ts';
import { kubeconfigParameter } from './function-client.ts';
import { callAws } from './request.ts';
import { userCredentials } from './user.ts';

export type Kubeconfigs = Map<FunctionName, string>;

/** From a Secret, since a requested token expires, on managed clusters within days, and nothing would renew it. */
async function lastingToken({ client, settings }: Run, name: FunctionName): Promise<string> {
  const target = { name: `${name}-token`, namespace: stateNamespace(settings.name) };
  const annotations = { 'kubernetes.io/service-account.name': name };
  await client.apply<Secret>({
    apiVersion: 'v1',
    kind: 'Secret',
    type: 'kubernetes.io/service-account-token',
    metadata: { ...target, labels: identityLabels(settings.name, name), annotations },
  });
  const token = await eventually(client, async () => (await client.get(Secret, target))?.data?.token);
  if (!token) throw new Error(`the cluster put no token into the Secret ${target.namespace}/${target.name}`);
  return Buffer.from(token, 'base64').toString();
}

export async function lastingKubeconfigs(run: Run, functions: readonly FunctionName[]): Promise<Kubeconfigs> {
  const print = await kubeconfigPrinter(run.client.connection);
  return new Map(
    await Promise.all(functions.map(async (name) => [name, print(await lastingToken(run, name))] as const)),
  );
}

/** Gives a line for each parameter. */
export async function storeKubeconfigs(kubeconfigs: Kubeconfigs, prefix: string, region: string): Promise<string[]> {
  const stored: string[] = [];
  // In turn, as SSM takes only three writes a second.
  for (const [name, Value] of kubeconfigs) {
    const Name = kubeconfigParameter(prefix, name);
    const body = { Name, Value, Type: 'SecureString', Tier: 'Intelligent-Tiering', Overwrite: true };
    await callAws({ region, credentials: userCredentials }, { service: 'ssm', action: 'PutParameter', body });
    stored.push(`stored the SSM parameter ${Name}`);
  }
  return stored;
}

/** Gives a line for each file. */
export function writeKubeconfigs(kubeconfigs: Kubeconfigs, folder: string): string[] {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return [...kubeconfigs].map(([name, text]) => {
    const file = join(folder, `${name}.kubeconfig`);
    writeFileSync(file, text, { mode: 0o600 });
    return `wrote ${file}`;
  });
}
