/** The list of list-and-watch: compares the cluster with the checkpoint, and queues each difference. */
import pMap from 'p-map';
import { clockMs } from '../../core/deadline.ts';
import { printJson } from '../../core/json.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { Resource } from '../../kube/discovery.ts';
import { hasCode } from '../../kube/errors.ts';
import type { ListFilter, Page } from '../../kube/list.ts';
import type { AnyKind, AnyObject } from '../../kube/objects.ts';
import type { WatchRequest } from '../../kube/watch.ts';
import { filtersOf, NamespaceForbidden } from '../../kube/watch-scope.ts';
import { removeFinalizer } from '../finalizers.ts';
import { ownedScope } from '../permissions.ts';
import { findResource, pagesOf, servedVersions } from '../reads.ts';
import type { DeltaQueue } from './delta-queue.ts';
import { type Delta, type Entry, handledVersion, keyOf, nameOf } from './entry.ts';
import { OwnedIndex } from './owned.ts';
import { type Comparison, type ScannedPage, scanPages } from './scan.ts';
import { filterFor, selectionDigest, selectNamespaces } from './selection.ts';
import type { WatchState } from './state.ts';

/** A finished list, from which a watch can continue. */
export interface Source {
  resource: Resource;
  from: WatchRequest;
}

/** A list in a namespace that does not exist or is forbidden. The other namespaces are listed all the same. */
export interface Unlisted {
  resource: Resource;
  filter: ListFilter;
  forbidden?: NamespaceForbidden;
}

export interface Sources {
  watched: Source[];
  owned: Source[];
  /** Owned kinds that the cluster does not serve yet. */
  unserved: AnyKind[];
  unlisted: Unlisted[];
}

/** Listing pauses for the hook once this much JSON is held. */
const batchBytes = 16 * 1024 * 1024;
const listsAtOnce = 8;
const fetchesAtOnce = 16;

export async function catchUp(queue: DeltaQueue): Promise<Sources> {
  const { state } = queue;
  const { session, hook, resource, checkpoint } = state;
  const client = session.run.client.with({ deadline: session.stop });
  const sources: Sources = { watched: [], owned: [], unserved: [], unlisted: [] };
  [state.namespaces] = await Promise.all([selectNamespaces(client, resource, hook), listOwned(client, state, sources)]);

  const listed = new Set<string>();
  const podlessState = new Set<string>();
  let batch: Delta[] = [];
  let bytes = 0;
  const collect = async (changed: { deltas: Delta[]; bytes: number }): Promise<void> => {
    const rest = await queueModificationsEarly(queue, changed.deltas);
    batch.push(...rest);
    if (rest.length > 0) bytes += changed.bytes;
    if (bytes < batchBytes) return;
    await queue.add(inOrder(state, batch));
    [batch, bytes] = [[], 0];
    await queue.workQueue.drainTo(0);
  };
  sources.watched = await listEach(resource, filtersOf(resource, hook.options), sources, async (filter) => {
    let resourceVersion = '';
    for await (const page of scanPages(client, resource, filter, (page) => compare(queue, page, podlessState))) {
      resourceVersion = page.resourceVersion;
      for (const key of page.keys) listed.add(key);
      for await (const changed of wholeObjects(queue, page)) await collect(changed);
    }
    return resourceVersion;
  });
  // Objects in a forbidden namespace must not be taken for deleted.
  for (const { filter } of sources.unlisted.filter(({ forbidden }) => forbidden)) {
    for (const key of checkpoint.entries.keys()) if (key.startsWith(`${filter.namespace}/`)) listed.add(key);
  }
  await forgetDeselected(client, state, listed, podlessState);
  await queue.add(inOrder(state, [...(await queue.missingFrom(listed)), ...batch]));
  return sources;
}

/** A page's changed objects. If it has only their metadata, they are fetched a few at a time, as they may be large. */
async function* wholeObjects(queue: DeltaQueue, page: ScannedPage): AsyncGenerator<{ deltas: Delta[]; bytes: number }> {
  if (page.whole) return yield { deltas: page.changed, bytes: page.bytes };
  for (let start = 0; start < page.changed.length; start += fetchesAtOnce) {
    const deltas = await queue.fetchAll(page.changed.slice(start, start + fetchesAtOnce).map(({ key }) => key));
    yield { deltas, bytes: printJson(deltas).length };
  }
}

/** Calls `list` with each filter in turn. It returns a resourceVersion, which is empty if the namespace is gone. */
async function listEach(
  resource: Resource,
  filters: ListFilter[],
  sources: Sources,
  list: (filter: ListFilter) => Promise<string>,
): Promise<Source[]> {
  const listed: Source[] = [];
  for (const filter of filters) {
    try {
      const resourceVersion = await list(filter);
      if (resourceVersion) listed.push({ resource, from: { ...filter, resourceVersion } });
      else sources.unlisted.push({ resource, filter });
    } catch (error) {
      if (!(error instanceof NamespaceForbidden)) throw error;
      sources.unlisted.push({ resource, filter, forbidden: error });
    }
  }
  return listed;
}

async function listOwned(client: KubeClient, state: WatchState, sources: Sources): Promise<void> {
  const { options } = state.hook;
  if (!options.owns) return;
  const index = new OwnedIndex(state.resource);
  const addToIndex = async (resource: Resource, filter: ListFilter): Promise<string> => {
    let resourceVersion = '';
    for await (const page of pagesOf(client, resource, { ...filter, metadataOnly: true })) {
      for (const item of page.items) index.update(item);
      resourceVersion = page.resourceVersion;
    }
    return resourceVersion;
  };
  const listIfServed = async (kind: AnyKind): Promise<void> => {
    try {
      const resource = await findResource(client, kind);
      if (!resource) return void sources.unserved.push(kind);
      const filters = filtersOf(resource, ownedScope(state.resource, options));
      sources.owned.push(...(await listEach(resource, filters, sources, (filter) => addToIndex(resource, filter))));
    } catch (error) {
      if (!hasCode(error, 404) || (await servedVersions(client, kind)).length > 0) throw error;
      sources.unserved.push(kind);
    }
  };
  await pMap(options.owns, listIfServed, { concurrency: listsAtOnce });
  state.owned = index;
}

function compare(
  queue: DeltaQueue,
  { items, resourceVersion }: Page<AnyObject>,
  podlessState: Set<string>,
): Comparison {
  const comparison: Comparison = { keys: [], changed: [] };
  const observedAt = clockMs();
  for (const object of items) {
    const key = keyOf(object);
    if (!queue.state.selects(object)) {
      if (queue.state.isPodlessState(object)) podlessState.add(key);
      continue;
    }
    comparison.keys.push(key);
    if (queue.state.hasWork(key, object) || queue.has(key))
      comparison.changed.push({ key, object, resourceVersion, observedAt });
  }
  return comparison;
}

/**
 * Lets an idle hook work on one page while the server prepares the next. Only modifications are queued, since they need
 * no write-ahead. The other deltas are returned, to be sorted together with those of later pages.
 */
async function queueModificationsEarly(queue: DeltaQueue, changed: Delta[]): Promise<Delta[]> {
  const { hook, checkpoint } = queue.state;
  if (hook.queue !== undefined || !queue.workQueue.isIdle) return changed;
  const { early = [], rest = [] } = Object.groupBy(changed, ({ key, object }) => {
    const entry = checkpoint.entries.get(key);
    return entry && !entry.retry && entry.uid === object?.metadata.uid ? 'early' : 'rest';
  });
  await queue.add(early);
  return rest;
}

/**
 * A named queue gets changes in the order they happened. Any other hook starts with the objects that it handled
 * longest ago and ends with those that failed, so that none starves when every run is too short for all of them.
 */
function inOrder({ hook, checkpoint }: WatchState, deltas: Delta[]): Delta[] {
  const rankOf = ({ key, object }: Delta): number => {
    if (hook.queue !== undefined) return Number(object?.metadata.resourceVersion) || 0;
    const entry = checkpoint.entries.get(key);
    if (!entry) return 0;
    // Times in milliseconds are far above any resourceVersion.
    return entry.retry ? entry.retry.at * 2 : (entry.dueAt ?? (Number(handledVersion(entry)) || 0));
  };
  return deltas
    .map((delta) => ({ delta, rank: rankOf(delta) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ delta }) => delta);
}

/** Forgets the objects that a deploy took out of the filters. A Deleted would have the hook clean up live objects. */
async function forgetDeselected(
  client: KubeClient,
  state: WatchState,
  listed: Set<string>,
  podlessState: Set<string>,
): Promise<void> {
  const { hook, resource, checkpoint, finalizer } = state;
  const selection = selectionDigest(hook);
  const isNew = checkpoint.head.selection !== selection;
  const forgetUnlessDeleted = async ({ key, uid }: Entry): Promise<void> => {
    // The function has no permissions outside the hook's namespaces and names. `trackFinalizers` handles those objects.
    if (filterFor(hook, nameOf(key))) {
      const live = await client.get(resource, nameOf(key));
      if (live?.metadata.uid !== uid || live.metadata.deletionTimestamp) return;
      if (finalizer) await removeFinalizer(client, resource, live.metadata, finalizer);
    }
    checkpoint.remove(key);
  };
  // An earlier release selected some of podless's own objects.
  const keys = isNew ? checkpoint.entries.keys().filter((key) => !listed.has(key)) : podlessState;
  await pMap(
    [...keys].flatMap((key) => checkpoint.entries.get(key) ?? []),
    forgetUnlessDeleted,
    { concurrency: 16 },
  );
  if (isNew) checkpoint.setHead({ selection });
}
