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
  /** When a part resumes by itself, as an ISO time. The keys are those of `partsOf`. */
  until?: Record<string, string>;
}

export const notPaused: Pause = { all: false, webhooks: false, apply: false, hooks: [] };

export const pauseTarget = (project: string): { name: string; namespace: string } => ({
  name: 'pause',
  namespace: stateNamespace(project),
});

/** The parts that are paused, such as `webhooks` and `hook/noPrivileged`. */
export const partsOf = (pause: Pause): string[] => [
  ...(['all', 'webhooks', 'apply'] as const).filter((part) => pause[part]),
  ...pause.hooks.map((name) => `hook/${name}`),
];

const linesOf = (text = ''): string[] => text.split(/\r?\n/).filter(Boolean);

/** Leaves out the parts whose time has passed. */
export function pauseOf(data: ConfigMap['data'] = {}): Pause {
  // Each line is a time, a space and a part.
  const ends = linesOf(data.until).map((line) => [line.replace(/^\S+ /, ''), line.split(' ')[0] as string] as const);
  const ended = new Set(ends.filter(([, time]) => Date.parse(time) <= Date.now()).map(([part]) => part));
  const isPaused = (part: string): boolean => data[part] === 'true' && !ended.has(part);
  const hooks = linesOf(data.hooks).filter((name) => !ended.has(`hook/${name}`));
  const pending = ends.filter(([part]) => !ended.has(part));
  const until = pending.length > 0 ? Object.fromEntries(pending) : undefined;
  return { all: isPaused('all'), webhooks: isPaused('webhooks'), apply: isPaused('apply'), hooks, until };
}

export function pauseData(pause: Pause): Record<string, string> {
  const { all, webhooks, apply, hooks, until = {} } = pause;
  const ends = partsOf(pause).flatMap((part) => (until[part] ? `${until[part]} ${part}` : []));
  return {
    format: '1',
    all: String(all),
    webhooks: String(webhooks),
    apply: String(apply),
    hooks: hooks.join('\n'),
    ...(ends.length > 0 && { until: ends.join('\n') }),
  };
}

export async function readPause(client: KubeClient, project: string): Promise<Pause> {
  return pauseOf((await client.get(ConfigMap, pauseTarget(project)))?.data);
}
