/** Builds a run's binding context, with its snapshots. */

import type { JsonRecord } from '../../core/json.ts';
import { compareText } from '../../core/text.ts';
import type { Backend } from '../../hooks/kube.ts';
import { noteSecretsReadBy } from '../../hooks/secrets.ts';
import { Namespace } from '../../kube/kinds.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { filtersOf, unlessNamespaceIsGone } from '../../kube/watch-scope.ts';
import { clusterBehind, openBackend } from './cluster.ts';
import { type HookRun, isWebhook } from './hook-run.ts';
import { applyFilter } from './jq.ts';
import type { Selection } from './script.ts';

/** One object, as a binding context shows it. */
export interface Item {
  object?: AnyObject;
  filterResult?: unknown;
}

/** What a binding selects now. An absent kind or namespace has no objects; a failed read throws. */
async function listSelected(backend: Backend, { kind: written, filter }: Selection): Promise<AnyObject[]> {
  const client = clusterBehind(backend);
  const kind = client ? await client.servedByName(written) : written;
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

const byNamespaceAndName = ({ metadata: a }: AnyObject, { metadata: b }: AnyObject): number =>
  compareText(a.namespace ?? '', b.namespace ?? '') || compareText(a.name, b.name);

/**
 * Turns objects into the items of one `kubernetes` binding, sorted by namespace and name. Where its jqFilter fails,
 * the error is logged and the result is null.
 */
export async function itemsFor(hookRun: HookRun, selection: number, objects: AnyObject[]): Promise<Item[]> {
  const { script, binding, log, invocation } = hookRun;
  const { jqFilter, keepObjects } = script.selections[selection] as Selection;
  noteSecretsReadBy(invocation.hook, objects);
  const sorted = objects.toSorted(byNamespaceAndName);
  const results = jqFilter === undefined ? [] : await applyFilter(jqFilter, sorted);
  return sorted.map((object, index) => {
    const result = results[index];
    if (result instanceof Error) {
      // A webhook must not decide from an incomplete snapshot.
      if (isWebhook(binding)) throw result;
      log.error(result.message);
    }
    return { object: keepObjects ? object : undefined, filterResult: result instanceof Error ? null : result };
  });
}

async function snapshotsFor(hookRun: HookRun, known: Map<number, Item[]>): Promise<Record<string, Item[]>> {
  const { script, binding, invocation } = hookRun;
  const backend = await openBackend(invocation);
  const taken = await Promise.all(
    binding.snapshots.map(async (index) => {
      const selection = script.selections[index] as Selection;
      const items = known.get(index) ?? (await itemsFor(hookRun, index, await listSelected(backend, selection)));
      return { name: selection.name, items };
    }),
  );
  // Bindings of one group may have the same name, or none.
  const byName = Map.groupBy(taken, ({ name }) => name);
  return Object.fromEntries([...byName].map(([name, lists]) => [name, lists.flatMap(({ items }) => items)]));
}

/** The binding context for a run. `known` holds snapshots that are not listed again, as they must agree with `fields`. */
export async function contextFor(
  hookRun: HookRun,
  fields: JsonRecord,
  known = new Map<number, Item[]>(),
): Promise<JsonRecord> {
  const { binding } = hookRun;
  const isGroup = binding.group !== undefined && !isWebhook(binding);
  return {
    binding: binding.name,
    ...(isGroup ? { type: 'Group', groupName: binding.group } : fields),
    snapshots: binding.snapshots.length > 0 ? await snapshotsFor(hookRun, known) : undefined,
  };
}
