import type { KubeClient } from '../../kube/client.ts';
import type { Resource } from '../../kube/discovery.ts';
import type { ListFilter, Page } from '../../kube/list.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { onePage } from '../reads.ts';
import type { Delta } from './entry.ts';

export interface Comparison {
  /** The keys of the items that the hook selects. */
  keys: string[];
  /** The items among them for which the hook has work. */
  changed: Delta[];
}

export interface ScannedPage extends Comparison {
  resourceVersion: string;
  bytes: number;
  /** Whether the items are whole objects, or only their metadata. */
  whole: boolean;
}

/** The first page is small, since nothing is known yet of the objects' size, or of how many changed. */
const pageSizes = { whole: { first: 8, largest: 1250 }, metadata: { first: 100, largest: 2500 } };
/** Fetching one object costs about as much as this many in a list. */
const itemsPerFetch = 16;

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
    sizes[form] = Math.min(page.itemsThatFit, pageSizes[form].largest);
    const { keys, changed }: Comparison = compare(page);
    const many: boolean = changed.length > 1 + page.items.length / itemsPerFetch;
    if (whole || !many) {
      yield { keys, changed, whole, bytes: page.bytes, resourceVersion: page.resourceVersion };
      from = page.next;
      if (!from) return;
    }
    whole = many;
  }
}
