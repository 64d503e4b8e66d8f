import * as z from 'zod/mini';
import type { Api, Query } from './api.ts';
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
  pageSize?: number;
  /** Resumes at an earlier page's `next`. */
  from?: string;
}

export interface Page<T> {
  items: T[];
  resourceVersion: string;
  /** Absent on the last page. */
  next?: string;
}

const defaultPageSize = 1000;
const metadataList = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

// An answer that is not a list must not pass for an empty one.
const listSchema = z.object({
  metadata: z.object({ resourceVersion: z.optional(z.string()), continue: z.optional(z.string()) }),
  items: z.nullable(z.custom<KubeObject[]>(Array.isArray)),
});

export const filterQuery = ({ labels, fields }: ListFilter): Query => ({
  labelSelector: labels && printSelector(labels),
  fieldSelector: fields && printFields(fields),
});

export async function* listPages<T>(api: Api, resource: Resource, options: ListOptions): AsyncGenerator<Page<T>> {
  const { namespace, metadataOnly, pageSize = defaultPageSize } = options;
  const path = collectionPath(resource, namespace);
  let next = options.from;
  do {
    const query = { ...filterQuery(options), limit: pageSize, continue: next };
    const list = listSchema.safeParse(
      await api.request({ path, query, accept: metadataOnly ? metadataList : undefined }),
    );
    if (!list.success) throw new Error(`GET ${path} did not answer with a list`);
    const items = list.data.items ?? [];
    for (const item of items) {
      // Lists of built-in kinds leave these out of their items.
      item.apiVersion = resource.apiVersion;
      item.kind = resource.kind;
      if (metadataOnly) delete item.metadata.annotations?.[lastAppliedAnnotation];
    }
    next = list.data.metadata.continue || undefined;
    yield { items: items as T[], resourceVersion: list.data.metadata.resourceVersion ?? '', next };
  } while (next);
}
