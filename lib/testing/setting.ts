import { Logger, type LogRecord } from '../core/log.ts';
import { resolveSettings } from '../core/settings/load.ts';
import { sequenceOf } from '../hooks/definition.ts';
import type { Hook } from '../hooks/index.ts';
import { crdsOfNamedKinds } from '../hooks/kinds/defined-crds.ts';
import { checkedHook, inRunOrder } from '../hooks/load/find.ts';
import { withKnownPlurals } from '../hooks/load/plurals.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import type { AnyObject } from '../kube/objects.ts';
import { RestMapper } from '../kube/rest-mapper.ts';
import { OfflineCluster } from '../simulator/offline-cluster.ts';

// A runner other than `podless test` uses the machine's own Node, where the failure would be an obscure one.
if (!Map.groupBy) throw new Error(`podless/testing needs Node 24, not ${process.version}; \`podless test\` brings it`);

/** One hook, a list of them, or an object that names them, such as `{ noPrivileged }` or a whole module. */
export type Hooks = object;

/** What hooks find around them in a test. */
export interface Setting {
  /** What `kube` reads. CRDs among them give their kinds a plural, a scope and defaults. */
  objects?: AnyObject[];
  values?: Record<string, unknown>;
  /** As in podless.yaml. */
  settings?: Record<string, unknown>;
}

/** What a test's own `kube` may do. */
export const anyAccess = { writes: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] };

const file = 'test';

function exportsOf(hooks: Hooks): Record<string, unknown> {
  if (sequenceOf(hooks)) return { hook: hooks };
  return Array.isArray(hooks)
    ? Object.fromEntries(hooks.map((hook, index) => [`hook${index + 1}`, hook]))
    : { ...hooks };
}

/** Names and checks the hooks as the build does. With none of `types`, a test would pass having run nothing. */
export function hooksIn(hooks: Hooks, ...types: Hook['type'][]): Hook[] {
  const found = Object.entries(exportsOf(hooks))
    .filter(([, value]) => sequenceOf(value))
    .map(([name, value]) => checkedHook(value, name, file));
  if (!found.some(({ type }) => types.includes(type))) throw new Error(`expected a hook made by ${types.join(' or ')}`);
  return found.sort(inRunOrder);
}

export function clusterOf(hooks: Hook[], setting: Setting): { cluster: OfflineCluster; logs: LogRecord[] } {
  const { objects = [], values } = setting;
  const { settings } = resolveSettings({ name: 'test', revision: '0.0.0', values, ...setting.settings }, '.');
  const crds = [
    ...(objects.filter(({ kind }) => kind === 'CustomResourceDefinition') as CustomResourceDefinition[]),
    ...crdsOfNamedKinds(hooks),
  ];
  const mapper = new RestMapper(crds);
  const logs: LogRecord[] = [];
  const log = new Logger({ record: (record) => logs.push(record), metrics() {} });
  const cluster = new OfflineCluster({
    hooks: hooks.map((hook) => withKnownPlurals(hook, mapper)),
    crds,
    settings,
    log,
  });
  for (const object of objects) cluster.store.put(cluster.receive(object));
  return { cluster, logs };
}
