import { stateNamespace } from '../core/names.ts';
import type { KubeClient } from './client.ts';
import { ConfigMap } from './kinds.ts';

/**
 * What `podless pause` has stopped. It is a plain ConfigMap, so that it outlives deploys and can be read and edited
 * with kubectl.
 */
export interface Pause {
  /** Everything but conversion, without which stored objects could not be read. */
  all: boolean;
  webhooks: boolean;
  apply: boolean;
  hooks: string[];
}

export const notPaused: Pause = { all: false, webhooks: false, apply: false, hooks: [] };

export const pauseTarget = (project: string): { name: string; namespace: string } => ({
  name: 'pause',
  namespace: stateNamespace(project),
});

export function pauseOf(data: ConfigMap['data'] = {}): Pause {
  return {
    all: data.all === 'true',
    webhooks: data.webhooks === 'true',
    apply: data.apply === 'true',
    hooks: data.hooks?.split(/\r?\n/).filter(Boolean) ?? [],
  };
}

export const pauseData = ({ all, webhooks, apply, hooks }: Pause): Record<string, string> => ({
  format: '1',
  all: String(all),
  webhooks: String(webhooks),
  apply: String(apply),
  hooks: hooks.join('\n'),
});

export async function readPause(client: KubeClient, project: string): Promise<Pause> {
  return pauseOf((await client.get(ConfigMap, pauseTarget(project)))?.data);
}
