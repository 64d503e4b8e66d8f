import { projectLabel, stateNamespace } from '../core/names.ts';
import type { WatchHook } from '../hooks/events.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { Namespace } from '../kube/kinds.ts';
import type { ListFilter } from '../kube/list.ts';
import { type AnyKind, groupOf, type KubeObject, type ObjectName } from '../kube/objects.ts';
import { watchChanges } from '../kube/watch.ts';
import { filtersOf } from '../kube/watch-scope.ts';
import { metadataPages } from './scan.ts';

/** The list that holds one object if the hook selects it, and is empty otherwise. */
export function filterFor({ kind, options }: WatchHook, { name, namespace }: ObjectName): ListFilter | undefined {
  const { names, namespaces, labels, fields } = options;
  if (names?.includes(name) === false || (namespace && namespaces?.includes(namespace) === false)) return undefined;
  return filtersOf(kind, { namespaces: namespace ? [namespace] : undefined, names: [name], labels, fields })[0];
}

/** Any project's: a hook that heard of checkpoints would change one each time, and never come to rest. */
const isOwnState = ({ kind, metadata: { name, namespace, labels } }: KubeObject): boolean =>
  kind === 'ConfigMap' && name.startsWith('events') && namespace === stateNamespace(labels?.[projectLabel] ?? '');

/** The part of a selection that the API server cannot apply. */
export const passes = (object: KubeObject, namespaces: NamespaceSet | undefined): boolean =>
  namespaces?.has(object.metadata.namespace) !== false && !isOwnState(object);

/** Undefined when the cluster does not serve the kind. */
export function locate(client: KubeClient, kind: AnyKind, loose = false): Promise<Resource | undefined> {
  if (loose) return client.servedByName(kind);
  return kind.plural && kind.namespaced !== undefined ? client.resource(kind) : client.served(kind);
}

/** The versions in which the cluster serves a kind, asked afresh. With none, its objects are gone. */
export async function servedVersions({ api, discovery }: KubeClient, { apiVersion, kind }: AnyKind): Promise<string[]> {
  const versions = [...new Set([apiVersion, ...((await discovery.groups(api)).get(groupOf(apiVersion)) ?? [])])];
  const served = await Promise.all(versions.map((version) => discovery.resourcesOf(api, version)));
  return served.flat().flatMap((resource) => (resource.kind === kind ? resource.apiVersion : []));
}

/** The namespaces that a selector matches at one moment. */
export interface NamespaceSet {
  has(namespace: string | undefined): boolean;
  /** Resolves when the set is no longer right, or at the client's deadline. */
  outdated(client: KubeClient): Promise<void>;
}

/** Undefined when the hook does not choose namespaces by label. */
export async function selectNamespaces(
  client: KubeClient,
  resource: Resource,
  { options: { namespaceSelector: labels } }: WatchHook,
): Promise<NamespaceSet | undefined> {
  if (!labels || !resource.namespaced) return undefined;
  const namespaces = await client.resource(Namespace);
  const pages = await Array.fromAsync(metadataPages(client, namespaces, { labels }));
  const names = new Set(pages.flatMap(({ items }) => items.map(({ metadata }) => metadata.name)));
  const from = { labels, metadataOnly: true, resourceVersion: pages[0]?.resourceVersion ?? '' };
  return {
    has: (namespace = '') => names.has(namespace),
    async outdated({ api }) {
      for await (const events of watchChanges(api, namespaces, from)) {
        if (events.some(({ type }) => type !== 'MODIFIED')) return;
      }
    },
  };
}
