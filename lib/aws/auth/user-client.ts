import { Deadline } from '../../core/deadline.ts';
import { InputError } from '../../core/errors.ts';
import { fieldManager } from '../../core/names.ts';
import type { ClusterAddress, Settings } from '../../core/settings/index.ts';
import { terminalLog } from '../../core/terminal.ts';
import { readStateNamespace } from '../../kube/claim.ts';
import { KubeClient } from '../../kube/client.ts';
import { type Connection, type KubeconfigChoice, localConnection } from '../../kube/connection.ts';
import { ignoring } from '../../kube/errors.ts';
import type { Run } from '../../kube/run.ts';
import { clusterAnnotation } from '../../rbac/objects.ts';
import { userCredentials } from './user-credentials.ts';

export interface ClusterChoice extends KubeconfigChoice {
  /** The name of an entry of `clusters`. */
  cluster?: string;
}

export interface Opened {
  run: Run;
  /** The entry of `clusters` that `podless install` marked this cluster as. */
  installedAs?: string;
}

interface ChosenConnection {
  connection: Connection;
  /** True if this is merely the kubeconfig's current context, which may be any cluster. */
  isGuess?: boolean;
}

// An unreachable private endpoint drops packets instead of refusing, so the first request has a short timeout.
const firstRequestTimeoutMs = 4000;

function contextNamed(context: string): Connection | undefined {
  try {
    return localConnection({ context });
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

async function chooseConnection(
  address: ClusterAddress,
  { cluster, kubeconfig, context }: ClusterChoice,
): Promise<ChosenConnection> {
  if (!cluster || context) return { connection: localConnection({ kubeconfig, context }) };
  if (address.context || kubeconfig) return { connection: localConnection({ kubeconfig, context: address.context }) };
  if (address.eks) {
    const { eksConnection } = await import('./eks.ts');
    return { connection: await eksConnection(address.eks, userCredentials) };
  }
  const named = contextNamed(cluster);
  // An entry without an address is only a set of overrides, and stands for no cluster in particular.
  return named ? { connection: named } : { connection: localConnection(), isGuess: Boolean(address.kubeconfigPrefix) };
}

/** Like `openRun`, for commands that use none of a cluster's overrides, and so need no `--cluster`. */
export async function openCluster(choice: ClusterChoice, settings: Settings): Promise<Opened> {
  const { connection, isGuess } = await chooseConnection(settings.cluster, choice);
  const scope = { fieldManager: fieldManager(settings.name), onWarning: terminalLog.warn };
  const client = KubeClient.connect(connection, scope);
  const namespace = await readStateNamespace(client.with({ stallMs: firstRequestTimeoutMs }), settings.name).catch(
    ignoring(403),
  );
  const installedAs = namespace?.metadata.annotations?.[clusterAnnotation];
  const { cluster } = choice;
  if (cluster && (installedAs ?? (isGuess ? undefined : cluster)) !== cluster) {
    const found = installedAs ? `is the cluster "${installedAs}", not` : 'is the current context, and may not be';
    throw new InputError(
      `${connection.server.origin} ${found} "${cluster}": pass --context, or set clusters.${cluster}.context in podless.yaml`,
    );
  }
  return { run: { settings, client, log: terminalLog, deadline: new Deadline() }, installedAs };
}

/** A run on the cluster that the flags choose, with the user's own credentials and no time limit. */
export async function openRun(choice: ClusterChoice, settings: Settings): Promise<Run> {
  const { run, installedAs } = await openCluster(choice, settings);
  if (installedAs && !choice.cluster) {
    throw new InputError(
      `${run.client.connection.server.origin} is the cluster "${installedAs}": pass --cluster ${installedAs}, so that its overrides apply`,
    );
  }
  return run;
}
