import type { FunctionName } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import type { Hook } from '../../hooks/index.ts';
import type { KubeClient } from '../../kube/client.ts';

/** What the build bakes into a function, so that a cold start reads no config. */
export interface Bundle {
  /** One entry for each cluster that this stage serves. */
  clusters: Settings[];
  /** The function's own hooks, in run order. */
  hooks: Hook[];
  /** The root of the function's package, where the build put its data files. */
  directory: string;
  /** A digest of the package, which changes with the hooks' code and the settings. */
  contentId: string;
}

const clients = new Map<Settings, Promise<KubeClient>>();

/** The client for one of the bundle's clusters, cached between invocations. Its code is imported on first use. */
export function clientFor(name: FunctionName, settings: Settings): Promise<KubeClient> {
  let client = clients.get(settings);
  if (!client) {
    client = import('../auth/function-client.ts').then(({ connectAs }) => connectAs(name, settings));
    clients.set(settings, client);
    client.catch(() => clients.delete(settings));
  }
  return client;
}
