import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Deadline } from '../core/deadline.ts';
import type { Logger } from '../core/log.ts';
import { fieldManager } from '../core/names.ts';
import type { Settings } from '../core/settings/index.ts';
import { workFolder } from '../hooks/load/modules.ts';
import { KubeClient } from '../kube/client.ts';
import { type KubeconfigChoice, localConnection } from '../kube/connection.ts';
import type { Run } from '../kube/run.ts';
import { startCluster } from './local/cluster.ts';

export interface DevCluster {
  /** Whether dev started it, and so ends it. */
  isOwn: boolean;
  /** The path of a kubeconfig whose current context is this cluster. */
  kubeconfig: string;
  kubectl: string;
  runFor(settings: Settings, log: Logger): Run;
  close(): Promise<void>;
}

/** Only an explicit kubeconfig chooses another cluster, so that dev never lands on production by accident. */
export async function openCluster(directory: string, choice: KubeconfigChoice): Promise<DevCluster> {
  const own = choice.kubeconfig ? undefined : await startCluster({ controllers: true });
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
