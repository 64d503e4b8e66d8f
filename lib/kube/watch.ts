import type { IncomingMessage } from 'node:http';
import { parseJson } from '../core/json.ts';
import type { Api } from './api.ts';
import { collectionPath, type Resource } from './discovery.ts';
import { type FailureStatus, KubeError } from './errors.ts';
import { filterQuery, type ListFilter } from './list.ts';
import type { AnyObject } from './objects.ts';
import { backoffMs, retryDelayMs } from './retry.ts';

export interface WatchEvent {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  object: AnyObject;
}

export interface WatchRequest extends ListFilter {
  /** That of the list which the watch follows. */
  resourceVersion: string;
  metadataOnly?: boolean;
}

type Line = WatchEvent | { type: 'BOOKMARK'; object: AnyObject } | { type: 'ERROR'; object: FailureStatus };

const metadataEvents = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
// Short, so that a connection which died silently is soon noticed.
const timeoutSeconds = 25;
const stallMs = (timeoutSeconds + 5) * 1000;

const number = /^\d+$/;

/** Whether one resourceVersion precedes another of the same resource. Those that are not numbers have no order. */
export const isOlder = (a: string, b: string): boolean =>
  (a.length === b.length ? a < b : a.length < b.length) && number.test(a) && number.test(b);

async function* linesOf(response: IncomingMessage): AsyncGenerator<Line[]> {
  let rest = '';
  for await (const text of response.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = text.split('\n');
    lines[0] = rest + lines[0];
    rest = lines.pop() as string;
    if (lines.length > 0) yield lines.filter(Boolean).map((line) => parseJson<Line>(line));
  }
}

async function* watchOnce(api: Api, resource: Resource, request: WatchRequest): AsyncGenerator<WatchEvent[]> {
  const { namespace, resourceVersion, metadataOnly } = request;
  const query = { ...filterQuery(request), watch: 1, allowWatchBookmarks: true, resourceVersion, timeoutSeconds };
  const accept = metadataOnly ? metadataEvents : undefined;
  const response = await api.exchange(
    { path: collectionPath(resource, namespace), query, accept, stallMs },
    (started) => started,
  );
  for await (const lines of linesOf(response)) {
    const events = lines.filter((line): line is WatchEvent => line.type !== 'BOOKMARK' && line.type !== 'ERROR');
    if (events.length > 0) yield events;
    for (const line of lines) {
      if (line.type === 'ERROR') throw new KubeError(line.object);
      request.resourceVersion = line.object.metadata.resourceVersion ?? request.resourceVersion;
    }
  }
}

/**
 * The changes after a list, in order, as many at a time as have arrived. It reconnects by itself, and ends at the
 * deadline. It throws a 410 when the server's history no longer reaches back far enough: list again.
 */
export async function* watchChanges(api: Api, resource: Resource, from: WatchRequest): AsyncGenerator<WatchEvent[]> {
  const request = { ...from };
  let failures = 0;
  while (!api.deadline.passed) {
    try {
      for await (const events of watchOnce(api, resource, request)) {
        failures = 0;
        yield events;
      }
      await api.deadline.sleep(backoffMs(1));
    } catch (error) {
      if (api.deadline.passed) return;
      const delay = retryDelayMs(error, ++failures, true);
      if (delay === undefined) throw error;
      await api.deadline.sleep(delay);
    }
  }
}
