import { type FunctionName, fieldManager } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import { KubeClient } from '../../kube/client.ts';
import type { Connection } from '../../kube/connection.ts';

/** Set by `podless dev` and by tests: a JSON map from cluster name to the path of this function's kubeconfig. */
export const kubeconfigsVariable = 'PODLESS_KUBECONFIGS';

/** The SSM parameter that holds a function's kubeconfig. */
export const kubeconfigParameter = (prefix: string, name: FunctionName): string => `${prefix}/${name}`;

// Each sign-in method is imported on demand, so that a cold start parses only the one that it uses.
async function connectionFor({ cluster }: Settings, name: FunctionName): Promise<Connection> {
  const kubeconfig: string | undefined = JSON.parse(process.env[kubeconfigsVariable] ?? '{}')[cluster.name];
  if (typeof kubeconfig === 'string') return (await import('../../kube/connection.ts')).localConnection({ kubeconfig });
  const { roleCredentials: credentials } = await import('./request.ts');
  if (cluster.eks) return (await import('./eks.ts')).eksConnection(cluster.eks, credentials);
  if (cluster.kubeconfigPrefix) {
    const caller = { region: String(process.env.AWS_REGION), credentials };
    return (await import('./ssm.ts')).ssmConnection(caller, kubeconfigParameter(cluster.kubeconfigPrefix, name));
  }
  throw new Error(`podless.yaml gives no way to reach the cluster "${cluster.name}": add eks or kubeconfigPrefix`);
}

/** Signs a function in to one cluster, with that function's own identity. */
export async function connectAs(name: FunctionName, settings: Settings): Promise<KubeClient> {
  return KubeClient.connect(await connectionFor(settings, name), { fieldManager: fieldManager(settings.name) });
}

/** The age key for SOPS, from SSM. Under `podless dev`, sops finds the user's own key instead. */
export async function ageKey({ apply: { ageKeyParameter } }: Settings): Promise<string | undefined> {
  if (!ageKeyParameter || process.env[kubeconfigsVariable]) return undefined;
  const { roleCredentials: credentials } = await import('./request.ts');
  const caller = { region: String(process.env.AWS_REGION), credentials };
  const key = await (await import('./ssm.ts')).readParameter(caller, ageKeyParameter);
  if (!key)
    throw new Error(`apply.ageKeyParameter: the SSM parameter ${ageKeyParameter} does not exist in ${caller.region}`);
  return key;
}
