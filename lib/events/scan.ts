import { printJson } from '../core/json.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import type { ListFilter, ListOptions, Page } from '../kube/list.ts';
import type { AnyObject } from '../kube/objects.ts';
import { unlessNamespaceIsGone } from '../kube/watch-scope.ts';
import type { Sighting } from './subject.ts';

export interface Comparison {
  /** Of the items that the hook selects. */
  keys: string[];
  /** Those of them that need the hook. */
  changed: Sighting[];
}

export interface ScannedPage extends Comparison {
  resourceVersion: string;
  /** Whether the items are whole objects, or only their metadata. */
  whole: boolean;
}

/** The first is small, since nothing is known yet of the objects' size, or of how many changed. */
const pageSizes = { whole: { first: 8, largest: 1250 }, metadata: { first: 100, largest: 2500 } };
const pageBytes = 4 * 1024 * 1024;
/** Fetching one object costs about as much as this many in a list. */
const itemsPerFetch = 16;
const samples = 8;

/** An estimate of one item's JSON. */
export function bytesOfOne(items: unknown[]): number {
  const step = Math.ceil(items.length / samples);
  const sampled = items.filter((_, index) => index % step === 0);
  return sampled.reduce<number>((sum, item) => sum + printJson(item).length, 0) / sampled.length || 0;
}

/** A namespace that is gone gives one empty page, which has no resourceVersion. */
export async function* pagesOf(
  client: KubeClient,
  resource: Resource,
  options: ListOptions,
): AsyncGenerator<Page<AnyObject>> {
  try {
    yield* client.pages(resource, options);
  } catch (error) {
    await unlessNamespaceIsGone(client, options.namespace, error);
    yield { items: [], resourceVersion: '' };
  }
}

export async function onePage(client: KubeClient, resource: Resource, options: ListOptions): Promise<Page<AnyObject>> {
  const { value } = await pagesOf(client, resource, options).next();
  return value;
}

export const metadataPages = (
  client: KubeClient,
  resource: Resource,
  filter: ListFilter,
): AsyncGenerator<Page<AnyObject>> => pagesOf(client, resource, { ...filter, metadataOnly: true });

/**
 * Lists one snapshot, as cheaply as its changes allow: only metadata while few objects have changed, and whole objects
 * while many have. The same continue token serves both.
 */
export async function* scanPages(
  client: KubeClient,
  resource: Resource,
  filter: ListFilter,
  compare: (page: Page<AnyObject>) => Comparison,
): AsyncGenerator<ScannedPage> {
  const sizes = { whole: pageSizes.whole.first, metadata: pageSizes.metadata.first };
  let whole = false;
  let from: string | undefined;
  for (;;) {
    const form = whole ? 'whole' : 'metadata';
    const page = await onePage(client, resource, { ...filter, from, metadataOnly: !whole, pageSize: sizes[form] });
    sizes[form] = Math.min(Math.ceil(pageBytes / bytesOfOne(page.items)), pageSizes[form].largest);
    const { keys, changed }: Comparison = compare(page);
    const many: boolean = changed.length > 1 + page.items.length / itemsPerFetch;
    if (whole || !many) {
      yield { keys, changed, whole, resourceVersion: page.resourceVersion };
      from = page.next;
      if (!from) return;
    }
    whole = many;
  }
}
