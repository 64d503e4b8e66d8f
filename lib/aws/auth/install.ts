/** The part of `podless install` that lets the functions sign in: kubeconfigs with tokens, or EKS access entries. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { InputError } from '../../core/errors.ts';
import { type FunctionName, hasIdentity, stateNamespace } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import { printProblem } from '../../core/terminal.ts';
import { Secret } from '../../kube/kinds.ts';
import { kubeconfigPrinter } from '../../kube/print-kubeconfig.ts';
import type { Run } from '../../kube/run.ts';
import { eventually } from '../../rbac/install.ts';
import { identityLabels } from '../../rbac/objects.ts';
import { ensureAccessEntries, type Roles } from './access-entries.ts';
import { kubeconfigParameter } from './function-client.ts';
import { callAws } from './request.ts';
import { userCredentials } from './user-credentials.ts';

export interface CredentialFlags {
  /** Store each function's kubeconfig in SSM, in this region. */
  region?: string;
  /** Write each function's kubeconfig to this folder. */
  kubeconfigs?: string;
  /** Make EKS access entries for these roles. */
  roles?: Roles;
}

type Kubeconfigs = Map<FunctionName, string>;

/**
 * Uses a token Secret, because one from a TokenRequest expires, on managed clusters within days, and nothing renews
 * it.
 */
async function longLivedToken({ client, settings }: Run, name: FunctionName): Promise<string> {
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

async function storeKubeconfigs(kubeconfigs: Kubeconfigs, prefix: string, region: string): Promise<string[]> {
  const stored: string[] = [];
  // One at a time, as SSM takes only three writes a second.
  for (const [name, Value] of kubeconfigs) {
    const Name = kubeconfigParameter(prefix, name);
    const body = { Name, Value, Type: 'SecureString', Tier: 'Intelligent-Tiering', Overwrite: true };
    await callAws({ region, credentials: userCredentials }, { service: 'ssm', action: 'PutParameter', body });
    stored.push(`stored the SSM parameter ${Name}`);
  }
  return stored;
}

function writeKubeconfigs(kubeconfigs: Kubeconfigs, folder: string): string[] {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return [...kubeconfigs].map(([name, text]) => {
    const file = join(folder, `${name}.kubeconfig`);
    writeFileSync(file, text, { mode: 0o600 });
    return `wrote ${file}`;
  });
}

export function refuseUnusableFlags({ cluster }: Settings, { region, roles }: CredentialFlags): void {
  if (region && !cluster.kubeconfigPrefix) throw new InputError('--region needs a --cluster that has kubeconfigPrefix');
  if (roles && !cluster.eks) throw new InputError('--roles needs a --cluster that has eks');
}

/** Lets the functions sign in, in the ways that the flags ask for. Gives a line for each change. */
export async function installCredentials(
  run: Run,
  functions: FunctionName[],
  flags: CredentialFlags,
): Promise<string[]> {
  const { region, roles, kubeconfigs: folder } = flags;
  const { eks, kubeconfigPrefix } = run.settings.cluster;
  const { hostname } = run.client.connection.server;
  if (region && /^(127\.[\d.]+|localhost|\[::1\])$/.test(hostname)) {
    printProblem('warning', `the stored kubeconfigs name the server ${hostname}, which a Lambda function cannot reach`);
  }
  const print = await kubeconfigPrinter(run.client.connection);
  const issue = async (name: FunctionName) => [name, print(await longLivedToken(run, name))] as const;
  const kubeconfigs = new Map(await Promise.all(region || folder ? functions.filter(hasIdentity).map(issue) : []));
  return [
    ...(folder ? writeKubeconfigs(kubeconfigs, folder) : []),
    ...(region && kubeconfigPrefix ? await storeKubeconfigs(kubeconfigs, kubeconfigPrefix, region) : []),
    ...(roles && eks ? await ensureAccessEntries(eks, run.settings.name, roles) : []),
  ];
}
