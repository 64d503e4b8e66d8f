import type { IncomingMessage } from 'node:http';
import * as z from 'zod/mini';
import { parseJson } from '../core/json.ts';
import type { Api, ApiRequest, Query } from './api.ts';
import { collectionPath, type Resource } from './discovery.ts';
import { type KubeObject, lastAppliedAnnotation } from './objects.ts';
import { type Fields, type Labels, printFields, printSelector } from './selectors.ts';

export interface ListFilter {
  /** Default: all namespaces. */
  namespace?: string;
  labels?: Labels;
  fields?: Fields;
}

export interface ListOptions extends ListFilter {
  /** Only `metadata`, without kubectl's last-applied copy, which can hold a Secret's values. */
  metadataOnly?: boolean;
  /** The most items in a page. A page of large objects has fewer. */
  pageSize?: number;
  /** Resumes at an earlier page's `next`. */
  from?: string;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
  /** Absent on the last page. */
  next?: string;
  /** The size of its JSON. */
  bytes: number;
  /** How many items of this size make a page, for a caller that requests each page itself. */
  itemsThatFit: number;
}

const defaultPageSize = 1000;
const pageBytes = 4 * 2 ** 20;
const maxPageBytes = 12 * 2 ** 20;
const metadataList = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

// An answer that is not a list must not pass for an empty one.
const listSchema = z
  .object({
    kind: z.optional(z.string()),
    metadata: z.object({ resourceVersion: z.optional(z.string()), continue: z.optional(z.string()) }),
    items: z.nullish(z.custom<KubeObject[]>(Array.isArray)),
  })
  // Kubernetes 1.30 leaves `items` out of an empty list of admission policies or their bindings.
  .check(z.refine(({ kind, items }) => items !== undefined || kind?.endsWith('List')));

export const filterQuery = ({ labels, fields }: ListFilter): Query => ({
  labelSelector: labels && printSelector(labels),
  fieldSelector: fields && printFields(fields),
});

export async function* listPages<T>(api: Api, resource: Resource, options: ListOptions): AsyncGenerator<Page<T>> {
  const { namespace, metadataOnly, pageSize = defaultPageSize } = options;
  const path = collectionPath(resource, namespace);
  let next = options.from;
  let limit = pageSize;
  do {
    const query = { ...filterQuery(options), continue: next };
    const { answer, bytes } = await readPage(
      api,
      { path, query, accept: metadataOnly ? metadataList : undefined },
      limit,
    );
    const list = listSchema.safeParse(answer);
    if (!list.success) throw new Error(`GET ${path} did not answer with a list`);
    const items = list.data.items ?? [];
    for (const item of items) {
      // Lists of built-in kinds leave these out of their items.
      item.apiVersion = resource.apiVersion;
      item.kind = resource.kind;
      if (metadataOnly) delete item.metadata.annotations?.[lastAppliedAnnotation];
    }
    const itemsThatFit = items.length > 0 ? Math.ceil((items.length * pageBytes) / bytes) : limit;
    limit = Math.min(pageSize, itemsThatFit);
    next = list.data.metadata.continue || undefined;
    yield { items: items as T[], resourceVersion: list.data.metadata.resourceVersion ?? '', next, bytes, itemsThatFit };
  } while (next);
}

/** The API server limits a page only by count. So a page that proves too large is dropped, and a smaller one requested. */
async function readPage(
  api: Api,
  request: ApiRequest,
  firstLimit: number,
): Promise<{ answer: unknown; bytes: number }> {
  for (let limit = firstLimit; ; ) {
    // One object is small enough in any case, and a server that ignores `limit` cannot do better.
    const maxBytes = limit > 1 ? maxPageBytes : Number.POSITIVE_INFINITY;
    const body = await api.exchange({ ...request, query: { ...request.query, limit } }, (response) =>
      readUpTo(response, maxBytes),
    );
    if (body.length <= maxBytes) return { answer: parseJson(body.toString()), bytes: body.length };
    limit = Math.max(1, Math.floor(Math.min(countObjects(body), limit) / 2));
  }
}

/** Stops reading, and closes the connection, once it has more than `maxBytes`. */
async function readUpTo(response: IncomingMessage, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of response) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes > maxBytes) break;
  }
  return Buffer.concat(chunks);
}

/** Estimates how many objects the start of a list holds. */
function countObjects(body: Buffer): number {
  const marker = '"resourceVersion":';
  let count = 0;
  for (let at = body.indexOf(marker); at >= 0; at = body.indexOf(marker, at + 1)) count++;
  return count;
}
