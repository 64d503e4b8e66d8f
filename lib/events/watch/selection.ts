/** Which objects and events a watch hook selects. `podless/testing` uses the same rules. */
import { digestJson } from '../../core/digest.ts';
import { projectLabel, stateNamespace } from '../../core/names.ts';
import { isRule, listed } from '../../hooks/access.ts';
import type { ChangeType, WatchHook } from '../../hooks/events.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Resource } from '../../kube/discovery.ts';
import { Namespace } from '../../kube/kinds.ts';
import type { ListFilter } from '../../kube/list.ts';
import { groupKind, groupOf, type KubeObject, type ObjectName, pluralOf } from '../../kube/objects.ts';
import { pauseTarget } from '../../kube/pause.ts';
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

/**
 * A hook that reacted to podless's state would change that state with each call, without end. And a finalizer on anything
 * in the project's namespace could never be removed once that is deleted, since the function's identity goes with it.
 */
export function isPodlessState({ kind, metadata }: KubeObject, hook: WatchHook, project: string): boolean {
  const { name, namespace, labels } = metadata;
  const own = stateNamespace(project);
  if (!namespace) return kind === 'Namespace' && name === own;
  const labelledBy = labels?.[projectLabel];
  if (labelledBy !== undefined && namespace === stateNamespace(labelledBy)) return true;
  const isPause = kind === 'ConfigMap' && name === pauseTarget(project).name;
  return namespace === own && (Boolean(hook.options.finalizer) || kind === 'Lease' || isPause);
}

/** Whether the hook skips to an object's latest state. One in a named queue gets every state, in the queue's order. */
export function wantsLatest({ kind, options, queue }: WatchHook): boolean {
  const { delivery, owns, references, finalizer, resync, writes = [] } = options;
  if (delivery || queue !== undefined) return delivery === 'latest';
  const writesOwnKind = writes.some((access) =>
    isRule(access)
      ? listed(access.apiGroups, groupOf(kind.apiVersion)) &&
        listed(
          access.resources.map((path) => path.split('/')[0] ?? ''),
          pluralOf(kind),
        )
      : groupKind(access) === groupKind(kind),
  );
  return Boolean(owns || references || finalizer || resync) || writesOwnKind;
}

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
