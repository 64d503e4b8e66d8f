import type { FunctionName } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import type { KubeClient } from '../../kube/client.ts';

const clients = new Map<Settings, Promise<KubeClient>>();

/** The function's client for a cluster, kept between calls. Its code is loaded only when first asked for. */
export function clientFor(name: FunctionName, settings: Settings): Promise<KubeClient> {
  let client = clients.get(settings);
  if (!client) {
    client = import('../auth/function-client.ts').then(({ connectAs }) => connectAs(name, settings));
    clients.set(settings, client);
    client.catch(() => clients.delete(settings));
  }
  return client;
}
