/** The watch of list-and-watch: queues changes as they happen. */
import { clockMs } from '../../core/deadline.ts';
import { printJson } from '../../core/json.ts';
import { poll } from '../../core/poll.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import { watchChanges } from '../../kube/watch.ts';
import type { Source, Sources, Unlisted } from './catch-up.ts';
import type { DeltaQueue } from './delta-queue.ts';
import { keyOf } from './entry.ts';

/** How often the cluster is asked about a kind that it does not serve, or a namespace that cannot be listed. */
export const discoveryMs = 2000;
/** With more events waiting than this, the stream is left unread. If the server then closes it, a list follows. */
const maxWaiting = 2000;
const maxWaitingBytes = 32 * 2 ** 20;

/** Resolves when the session stops, or when it is time to list again. */
export async function listen(queue: DeltaQueue, { watched, owned, unserved, unlisted }: Sources): Promise<void> {
  const { session, namespaces } = queue.state;
  const ended = new AbortController();
  const client = session.run.client.with({ deadline: session.stop.until(ended.signal) });
  const until = (check: () => Promise<unknown>): Promise<unknown> =>
    poll(client.api.deadline, check, { intervalMs: discoveryMs, immediate: false });
  const streams = [
    ...watched.map((source) => followWatched(client, queue, source)),
    ...owned.map((source) => followOwned(client, queue, source)),
    ...(namespaces ? [namespaces.outdated(client)] : []),
    ...unserved.map((kind) => until(() => client.served(kind))),
    ...unlisted.map((list) => until(() => tryToList(client, list))),
  ];
  try {
    await Promise.race(streams);
  } finally {
    ended.abort();
    await Promise.allSettled(streams);
  }
}

async function followWatched({ api }: KubeClient, queue: DeltaQueue, { resource, from }: Source): Promise<void> {
  for await (const events of watchChanges(api, resource, from)) {
    const observedAt = clockMs();
    await queue.add(
      events
        .filter(({ object }) => queue.state.selects(object))
        .map(({ type, object }) => {
          const { resourceVersion } = object.metadata;
          return { key: keyOf(object), object, deleted: type === 'DELETED', resourceVersion, observedAt };
        }),
    );
    await queue.workQueue.drainTo(Math.min(maxWaiting, maxWaitingBytes / printJson(events[0]).length));
  }
}

async function followOwned({ api }: KubeClient, queue: DeltaQueue, { resource, from }: Source): Promise<void> {
  for await (const events of watchChanges(api, resource, { ...from, metadataOnly: true })) {
    for (const { type, object } of events) {
      const namespace = queue.state.resource.namespaced ? object.metadata.namespace : undefined;
      const owners = queue.state.owned?.update(object, type === 'DELETED') ?? [];
      for (const { name } of owners) queue.addKey(keyOf({ metadata: { name, namespace } }));
    }
  }
}

const tryToList = (client: KubeClient, { resource, filter }: Unlisted): Promise<unknown> =>
  client
    .pages(resource, { ...filter, metadataOnly: true, pageSize: 1 })
    .next()
    .catch(ignoring(403));
