import { fileURLToPath } from 'node:url';
import { Logger, type LogRecord } from '../core/log.ts';
import { resolveSettings } from '../core/settings/load.ts';
import { sequenceOf } from '../hooks/definition.ts';
import type { Hook } from '../hooks/index.ts';
import { crdsOfNamedKinds } from '../hooks/kinds/defined-crds.ts';
import { checkedHook, definitionsIn, inRunOrder } from '../hooks/load/find.ts';
import { withKnownPlurals } from '../hooks/load/plurals.ts';
import { readObjects } from '../kube/object-files.ts';
import type { AnyObject } from '../kube/objects.ts';
import { isCrd, RestMapper } from '../kube/rest-mapper.ts';
import { OfflineCluster } from '../simulator/offline-cluster.ts';

// Other test runners use the machine's own Node, and an old one would fail later with an obscure error.
if (!Map.groupBy) throw new Error(`podless/testing needs Node 24, not ${process.version}; \`podless test\` brings it`);

/** One hook, a list of them, or an object that names them, such as `{ noPrivileged }` or a whole module. */
export type Hooks = object;

/** The options that `admit`, `convertTo` and `deliver` share. */
export interface TestOptions {
  /** The objects that `kube` can read. CRDs among them give their kinds a plural, a scope and defaults. */
  objects?: AnyObject[];
  /** The `values` that hooks receive. */
  values?: Record<string, unknown>;
  /** Settings, written as in podless.yaml. The project's own file is not read. */
  settings?: Record<string, unknown>;
}

/** A test's own `kube` is unrestricted. */
export const anyAccess = { writes: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] };

function exportsOf(hooks: Hooks): Record<string, unknown> {
  if (sequenceOf(hooks)) return { hook: hooks };
  return Array.isArray(hooks)
    ? Object.fromEntries(hooks.map((hook, index) => [`hook${index + 1}`, hook]))
    : { ...hooks };
}

/** Names and checks the hooks as the build does. Throws if none is of `types`, or a test could pass by running nothing. */
export function hooksIn(hooks: Hooks, ...types: Hook['type'][]): Hook[] {
  const found = definitionsIn(exportsOf(hooks)).map(({ definition, exportName, member }) =>
    checkedHook(definition, exportName, 'test', member),
  );
  if (!found.some(({ type }) => types.includes(type))) throw new Error(`expected a hook made by ${types.join(' or ')}`);
  return found.sort(inRunOrder);
}

export function clusterOf(hooks: Hook[], options: TestOptions): { cluster: OfflineCluster; logs: LogRecord[] } {
  const { objects = [], values } = options;
  const { settings } = resolveSettings({ name: 'test', revision: '0.0.0', values, ...options.settings }, '.');
  const crds = [...objects.filter(isCrd), ...crdsOfNamedKinds(hooks)];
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

/**
 * Reads the objects of a YAML or JSON file, or of all such files below a folder.
 *
 * @example
 * const objects = loadObjects(new URL('fixtures/', import.meta.url));
 */
export const loadObjects = (path: string | URL): AnyObject[] =>
  readObjects(path instanceof URL ? fileURLToPath(path) : path, '.').map(({ object }) => object);
