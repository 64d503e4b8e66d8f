import { compareText } from '../../core/sort.ts';
import type { Backend } from '../../hooks/kube.ts';
import { Namespace } from '../../kube/kinds.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { filtersOf, unlessNamespaceIsGone } from '../../kube/watch-scope.ts';
import { clusterBehind } from './cluster.ts';
import { applyFilter } from './jq.ts';
import type { Selection } from './script.ts';

/** One object, as a binding context shows it. */
export interface Item {
  object?: AnyObject;
  filterResult?: unknown;
}

/** What a binding selects now. An absent kind or namespace has no objects; a failed read throws. */
export async function listSelected(backend: Backend, { kind: spelled, filter }: Selection): Promise<AnyObject[]> {
  const client = clusterBehind(backend);
  const kind = client ? await client.servedByName(spelled) : spelled;
  if (!kind) return [];
  const lists = filtersOf(kind, filter).map((each) =>
    backend.list(kind, each).catch(async (error) => {
      if (!client) throw error;
      await unlessNamespaceIsGone(client, each.namespace, error);
      return [];
    }),
  );
  const objects = (await Promise.all(lists)).flat() as AnyObject[];
  const { namespaceSelector } = filter;
  if (kind.namespaced === false || !namespaceSelector) return objects;
  const matching = await backend.list(Namespace, { labels: namespaceSelector, metadataOnly: true });
  const selected = new Set<string | undefined>(matching.map(({ metadata }) => metadata.name));
  return objects.filter(({ metadata }) => selected.has(metadata.namespace));
}

const byPlace = ({ metadata: a }: AnyObject, { metadata: b }: AnyObject): number =>
  compareText(a.namespace ?? '', b.namespace ?? '') || compareText(a.name, b.name);

/** Sorted by namespace and name. Where the filter fails, `onError` hears of it and the result is null. */
export async function itemsOf(
  { jqFilter, keepObjects }: Selection,
  objects: AnyObject[],
  onError: (error: Error) => void,
): Promise<Item[]> {
  const sorted = objects.toSorted(byPlace);
  const results = jqFilter === undefined ? [] : await applyFilter(jqFilter, sorted);
  return sorted.map((object, index) => {
    const result = results[index];
    if (result instanceof Error) onError(result);
    return { object: keepObjects ? object : undefined, filterResult: result instanceof Error ? null : result };
  });
}
