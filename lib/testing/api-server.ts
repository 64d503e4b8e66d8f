import { messageOf } from '../core/errors.ts';
import { type LogRecord, silentLog } from '../core/log.ts';
import type { DevSession } from '../dev/session.ts';
import { guardedKube, type Kube } from '../hooks/kube.ts';
import { anyAccess } from './fixture.ts';

/** What `startApiServer` runs beside the API server. */
export interface ApiServerOptions {
  /** A project's folder. Its functions serve the cluster as under `podless dev`. */
  project?: string;
  /** Also run kube-controller-manager: the garbage collector, namespaces, workloads and service accounts. */
  controllers?: boolean;
}

/** A local control plane, from `startApiServer`. */
export interface ApiServer {
  /** As the cluster's admin. */
  kube: Kube;
  /** The paths of the admin's kubeconfig, and of a kubectl. */
  kubeconfig: string;
  kubectl: string;
  /** Ends the processes, and deletes their data. */
  stop(): Promise<void>;
}

/**
 * Starts a real etcd and kube-apiserver on loopback; Pods never run there. A project's webhooks are answering by the
 * time this resolves.
 */
export async function startApiServer({ project, controllers }: ApiServerOptions = {}): Promise<ApiServer> {
  // Loaded here, so that tests which need no cluster start quickly.
  const { startCluster } = await import('../dev/local/cluster.ts');
  const { loadProject } = await import('../project/load.ts');
  const { DevSession } = await import('../dev/session.ts');
  const loaded = project === undefined ? undefined : await loadProject(project);
  const cluster = await startCluster({ controllers });
  const { client, kubeconfig, kubectl } = cluster;
  let session: DevSession | undefined;

  async function stop(): Promise<void> {
    try {
      await session?.stop();
    } finally {
      await cluster.stop();
    }
  }

  if (loaded) {
    const errors: string[] = [];
    const onRecord = ({ level, message }: LogRecord): unknown => level === 'error' && errors.push(message);
    try {
      session = await DevSession.open(loaded, { kubeconfig, log: silentLog, onRecord });
      await session.serve(loaded);
    } catch (error) {
      await stop();
      throw new Error([...errors, messageOf(error)].join('\n'), { cause: error });
    }
  }
  return { kube: guardedKube(anyAccess, () => client), kubeconfig, kubectl, stop };
}
