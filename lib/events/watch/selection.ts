/** Which objects and events a watch hook selects. `podless/testing` uses the same rules. */
import { digestJson } from '../../core/digest.ts';
import { projectLabel, stateNamespace } from '../../core/names.ts';
import type { ChangeType, WatchHook } from '../../hooks/events.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Resource } from '../../kube/discovery.ts';
import { Namespace } from '../../kube/kinds.ts';
import type { ListFilter } from '../../kube/list.ts';
import type { KubeObject, ObjectName } from '../../kube/objects.ts';
import { watchChanges } from '../../kube/watch.ts';
import { filtersOf } from '../../kube/watch-scope.ts';
import { pagesOf } from '../reads.ts';

export const subscribesTo = ({ options }: WatchHook, type: ChangeType): boolean =>
  options.events?.includes(type) ?? true;

export const selectionDigest = ({
  options: { namespaces, namespaceSelector, names, labels, fields },
}: WatchHook): string => digestJson({ namespaces, namespaceSelector, names, labels, fields });

/** The filter that lists one object if the hook selects it. Undefined outside the hook's namespaces and names. */
export function filterFor({ kind, options }: WatchHook, { name, namespace }: ObjectName): ListFilter | undefined {
  const { names, namespaces, labels, fields } = options;
  if (names?.includes(name) === false || (namespace && namespaces?.includes(namespace) === false)) return undefined;
  return filtersOf(kind, { namespaces: namespace ? [namespace] : undefined, names: [name], labels, fields })[0];
}

/** The checkpoints of any project. A hook that was told of them would change one with each call, without end. */
const isEngineState = ({ kind, metadata: { name, namespace, labels } }: KubeObject): boolean =>
  kind === 'ConfigMap' && name.startsWith('events') && namespace === stateNamespace(labels?.[projectLabel] ?? '');

/** The part of a selection that the API server cannot apply. */
export const passesLocalFilters = (object: KubeObject, namespaces?: NamespaceSet): boolean =>
  namespaces?.has(object.metadata.namespace) !== false && !isEngineState(object);

/** The namespaces that a selector matched when they were listed. */
export interface NamespaceSet {
  has(namespace: string | undefined): boolean;
  /** Resolves when a namespace enters or leaves the set, or at the client's deadline. */
  outdated(client: KubeClient): Promise<void>;
}

/** Returns undefined when the hook does not select namespaces by label. */
export async function selectNamespaces(
  client: KubeClient,
  resource: Resource,
  { options: { namespaceSelector: labels } }: WatchHook,
): Promise<NamespaceSet | undefined> {
  if (!labels || !resource.namespaced) return undefined;
  const namespaces = await client.resource(Namespace);
  const pages = await Array.fromAsync(pagesOf(client, namespaces, { labels, metadataOnly: true }));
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
