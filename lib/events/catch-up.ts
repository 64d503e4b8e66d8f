import pMap from 'p-map';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { hasCode } from '../kube/errors.ts';
import type { ListFilter, Page } from '../kube/list.ts';
import type { AnyKind, AnyObject } from '../kube/objects.ts';
import type { WatchRequest } from '../kube/watch.ts';
import { filtersOf, NamespaceRefused } from '../kube/watch-scope.ts';
import { keyOf } from './checkpoint.ts';
import { forgetDeselected } from './deselected.ts';
import type { Inbox } from './inbox.ts';
import { OwnedIndex } from './owned.ts';
import { ownedScope } from './permissions.ts';
import { bytesOfOne, type Comparison, metadataPages, scanPages } from './scan.ts';
import { locate, passes, selectNamespaces, servedVersions } from './selection.ts';
import type { Sighting, Subject } from './subject.ts';

/** Where a watch can go on from a list. */
export interface Source {
  resource: Resource;
  from: WatchRequest;
}

/** A list in a namespace that is gone or, with `refusal`, closed to us. It holds back no other. */
export interface Unlisted {
  resource: Resource;
  filter: ListFilter;
  refusal?: NamespaceRefused;
}

export interface Sources {
  watched: Source[];
  owned: Source[];
  /** Owned kinds that the cluster does not serve yet. */
  awaited: AnyKind[];
  unlisted: Unlisted[];
}

/** How much JSON is held before the hook must work it off. */
const batchBytes = 16 * 1024 * 1024;
const listsAtOnce = 8;

/** Lists with each filter in turn. `list` gives the resourceVersion, and the result is where to go on from. */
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
      if (!(error instanceof NamespaceRefused)) throw error;
      sources.unlisted.push({ resource, filter, refusal: error });
    }
  }
  return listed;
}

async function listOwned(client: KubeClient, subject: Subject, sources: Sources): Promise<void> {
  const { options } = subject.hook;
  if (!options.owns) return;
  const index = new OwnedIndex(subject.resource);
  const list = async (resource: Resource): Promise<void> => {
    const filters = filtersOf(resource, ownedScope(subject.resource, options));
    const listed = await listEach(resource, filters, sources, async (filter) => {
      let resourceVersion = '';
      for await (const page of metadataPages(client, resource, filter)) {
        for (const item of page.items) index.note(item);
        resourceVersion = page.resourceVersion;
      }
      return resourceVersion;
    });
    sources.owned.push(...listed);
  };
  await pMap(
    options.owns,
    async (kind) => {
      try {
        const resource = await locate(client, kind);
        if (resource) await list(resource);
        else sources.awaited.push(kind);
      } catch (error) {
        if (!hasCode(error, 404) || (await servedVersions(client, kind)).length > 0) throw error;
        sources.awaited.push(kind);
      }
    },
    { concurrency: listsAtOnce },
  );
  subject.owned = index;
}

/**
 * A queue hears of changes in the order in which they happened. Any other hook starts with what it saw longest ago and
 * ends with what failed, so that no object is left out when run after run is too short for all.
 */
function inOrder({ hook, checkpoint }: Subject, sightings: Sighting[]): Sighting[] {
  const rankOf = ({ key, object }: Sighting): number => {
    if (hook.queue !== undefined) return Number(object?.metadata.resourceVersion) || 0;
    const entry = checkpoint.entries.get(key);
    // Times in milliseconds are far above any resourceVersion.
    return entry?.retry ? entry.retry.at * 2 : (entry?.due ?? (Number(entry?.version) || 0));
  };
  return sightings
    .map((sighting) => ({ sighting, rank: rankOf(sighting) }))
    .sort((a, b) => a.rank - b.rank)
    .map(({ sighting }) => sighting);
}

/**
 * A hook that keeps up works on each page while the server makes the next. It gets only plain modifications, which
 * need no write first. The rest is given back, to be put in order with what the later pages bring.
 */
async function handOverEarly({ hook, checkpoint }: Subject, inbox: Inbox, changed: Sighting[]): Promise<Sighting[]> {
  if (hook.queue !== undefined || !inbox.lane.isIdle) return changed;
  const { early = [], rest = [] } = Object.groupBy(changed, ({ key, object }) => {
    const entry = checkpoint.entries.get(key);
    return entry && !entry.retry && entry.uid === object?.metadata.uid ? 'early' : 'rest';
  });
  await inbox.add(early);
  return rest;
}

/** Compares what the cluster holds with the checkpoint, and queues each difference. */
export async function catchUp(subject: Subject, inbox: Inbox): Promise<Sources> {
  const { session, hook, resource, checkpoint } = subject;
  const client = session.run.client.with({ deadline: session.stop });
  const sources: Sources = { watched: [], owned: [], awaited: [], unlisted: [] };
  const [namespaces] = await Promise.all([
    selectNamespaces(client, resource, hook),
    listOwned(client, subject, sources),
  ]);
  subject.namespaces = namespaces;

  const listed = new Set<string>();
  const compare = ({ items, resourceVersion: asOf }: Page<AnyObject>): Comparison => {
    const [keys, changed, moment]: [string[], Sighting[], number] = [[], [], session.moment()];
    for (const object of items) {
      if (!passes(object, namespaces)) continue;
      const key = keyOf(object);
      keys.push(key);
      if (inbox.needs.any(checkpoint.entries.get(key), object) || inbox.isBusy(key))
        changed.push({ key, object, asOf, moment });
    }
    return { keys, changed };
  };

  let batch: Sighting[] = [];
  let bytes = 0;
  sources.watched = await listEach(resource, filtersOf(resource, hook.options), sources, async (filter) => {
    let resourceVersion = '';
    for await (const page of scanPages(client, resource, filter, compare)) {
      resourceVersion = page.resourceVersion;
      for (const key of page.keys) listed.add(key);
      const changed = page.whole ? page.changed : await inbox.fetchAll(page.changed.map(({ key }) => key));
      const rest = await handOverEarly(subject, inbox, changed);
      batch.push(...rest);
      bytes += rest.length * bytesOfOne(rest);
      if (bytes < batchBytes) continue;
      await inbox.add(inOrder(subject, batch));
      [batch, bytes] = [[], 0];
      await inbox.lane.room(0);
    }
    return resourceVersion;
  });
  // What could not be listed is not missing.
  for (const { filter } of sources.unlisted.filter(({ refusal }) => refusal)) {
    for (const key of checkpoint.entries.keys()) if (key.startsWith(`${filter.namespace}/`)) listed.add(key);
  }
  await forgetDeselected(subject, listed);
  await inbox.add(inOrder(subject, [...(await inbox.missing(listed)), ...batch]));
  return sources;
}
