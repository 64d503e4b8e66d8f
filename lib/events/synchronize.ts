import { messageOf } from '../core/errors.ts';
import { hookContext } from '../hooks/context.ts';
import { type AnyObject, describeObject } from '../kube/objects.ts';
import { filtersOf } from '../kube/watch-scope.ts';
import { describeRetry, nextRetry } from './backoff.ts';
import { isExcused, Postponed } from './calls.ts';
import { keyOf, newEntry } from './checkpoint.ts';
import { pagesOf } from './scan.ts';
import { passes, selectNamespaces } from './selection.ts';
import { fingerprintAll, printOf, type Sighting, type Subject } from './subject.ts';

export interface Existing {
  objects: AnyObject[];
  moment: number;
}

export const awaitsSynchronization = ({ session, hook, checkpoint }: Subject): boolean =>
  hook.synchronize !== undefined && checkpoint.head.synchronized !== session.contentId;

export async function listExisting({ session, hook, resource }: Subject): Promise<Existing> {
  const { client } = session.run;
  const namespaces = await selectNamespaces(client, resource, hook);
  const lists = filtersOf(resource, hook.options).map((filter) => Array.fromAsync(pagesOf(client, resource, filter)));
  const pages = (await Promise.all(lists)).flat();
  const objects = pages.flatMap(({ items }) => items.filter((object) => passes(object, namespaces)));
  return { objects, moment: session.moment() };
}

/** What the first synchronization is given counts as handled. */
async function remember(subject: Subject, { objects, moment }: Existing): Promise<() => void> {
  const { session, hook, checkpoint } = subject;
  const sightings = objects.map((object): Sighting => ({ key: keyOf(object), object, asOf: '', moment }));
  await fingerprintAll(subject, sightings);
  const entries = sightings.map((sighting) => {
    const { key, object, fingerprint } = sighting as Required<Sighting>;
    if (fingerprint instanceof Error) {
      session.run.log.error(`failed on ${describeObject(object)}: ${fingerprint.message}`, { hook: hook.name });
    }
    return { ...newEntry(key, object), version: object.metadata.resourceVersion ?? '', print: printOf(sighting) };
  });
  return () => {
    for (const entry of entries) checkpoint.set(entry);
  };
}

/** Gives the hook what exists. Throws if that failed, having set the time of the next attempt. */
export async function synchronize(subject: Subject, existing: Existing): Promise<void> {
  const { session, hook, checkpoint } = subject;
  // After a deploy the entries stay, so that what changed meanwhile still arrives as events.
  const isFirst = checkpoint.head.synchronized === undefined && checkpoint.entries.size === 0;
  const commit = isFirst ? await remember(subject, existing) : undefined;
  const context = hookContext(session.invocation(hook), { objects: existing.objects });
  try {
    if (!session.isCovered(hook, existing.moment)) await session.call(hook, () => hook.synchronize?.(context));
  } catch (error) {
    if (error instanceof Postponed) return;
    if (!isExcused(hook, error)) {
      const retry = nextRetry(checkpoint.head.retry, true);
      checkpoint.setHead({ retry });
      throw new Error(`Synchronization failed: ${messageOf(error)} (${describeRetry(retry)})`);
    }
    context.log.error(`Synchronization failed: ${messageOf(error)} (failure is allowed)`);
  }
  commit?.();
  checkpoint.setHead({ synchronized: session.contentId, retry: undefined });
  await checkpoint.save();
}
