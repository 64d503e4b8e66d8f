/** Gives a hook that has `synchronize` all existing objects in one call, once for each deployed content. */
import { clockMs } from '../../core/deadline.ts';
import { hookContext } from '../../hooks/context.ts';
import { hookError } from '../../hooks/failure.ts';
import { noteSecrets } from '../../hooks/secrets.ts';
import { type AnyObject, describeObject } from '../../kube/objects.ts';
import { filtersOf } from '../../kube/watch-scope.ts';
import { describeRetry, nextRetry } from '../queue/backoff.ts';
import { isFailureAllowed, Postponed } from '../queue/calls.ts';
import { pagesOf } from '../reads.ts';
import { type Delta, type Entry, fingerprintOf, handledPhase, keyOf } from './entry.ts';
import { selectNamespaces } from './selection.ts';
import { newEntry, type WatchState } from './state.ts';

export interface Existing {
  objects: AnyObject[];
  observedAt: number;
}

export const awaitsSynchronization = ({ session, hook, checkpoint }: WatchState): boolean =>
  hook.synchronize !== undefined && checkpoint.head.synchronized !== session.contentId;

export async function listExisting(state: WatchState): Promise<Existing> {
  const { session, hook, resource } = state;
  const { client } = session.run;
  state.namespaces = await selectNamespaces(client, resource, hook);
  const lists = filtersOf(resource, hook.options).map((filter) => Array.fromAsync(pagesOf(client, resource, filter)));
  const pages = (await Promise.all(lists)).flat();
  const objects = pages.flatMap(({ items }) => items.filter((object) => state.selects(object)));
  return { objects, observedAt: clockMs() };
}

async function handledEntries(state: WatchState, { objects, observedAt }: Existing): Promise<Entry[]> {
  const deltas = objects.map((object): Delta & { object: AnyObject } => ({ key: keyOf(object), object, observedAt }));
  await state.addFingerprints(deltas);
  return deltas.map((delta) => {
    const { key, object, fingerprint } = delta;
    if (fingerprint instanceof Error) {
      state.session.run.log.error(`failed on ${describeObject(object)}: ${fingerprint.message}`, {
        hook: state.hook.name,
      });
    }
    return { ...newEntry(key, object, handledPhase(object)), fingerprint: fingerprintOf(delta) };
  });
}

/** If the hook fails, this schedules a retry and throws. */
export async function synchronize(state: WatchState, existing: Existing): Promise<void> {
  const { session, hook, checkpoint } = state;
  // The first synchronization replaces the Added events. After a deploy the entries stay, so that no change is lost.
  const isFirst = checkpoint.head.synchronized === undefined && checkpoint.entries.size === 0;
  const entries = isFirst ? await handledEntries(state, existing) : [];
  const context = hookContext(session.invocation(hook), { objects: existing.objects });
  noteSecrets(existing.objects);
  try {
    if (!session.isRedundant(hook, existing.observedAt))
      await session.calls.call(hook.name, () => hook.synchronize?.(context));
  } catch (error) {
    if (error instanceof Postponed) return;
    const { cause, errorId, publicText } = hookError(error, hook.name, session.contentId);
    const retry = isFailureAllowed(hook, error) ? undefined : nextRetry(checkpoint.head.retry, hook);
    const outcome = retry ? describeRetry(retry) : 'failure is allowed';
    context.log.error(`Synchronization failed: ${cause} (${outcome})`, { errorId });
    if (retry) {
      checkpoint.setHead({ retry });
      throw new Error(`Synchronization failed: ${publicText} (${outcome})`);
    }
  }
  for (const entry of entries) checkpoint.set(entry);
  checkpoint.setHead({ synchronized: session.contentId, retry: undefined });
  await checkpoint.save();
}
