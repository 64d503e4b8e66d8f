import pMap from 'p-map';
import * as z from 'zod/mini';
import { digest, digestJson } from '../core/digest.ts';
import { messageOf } from '../core/errors.ts';
import { stateNamespace } from '../core/names.ts';
import type { Described } from '../hooks/definition.ts';
import type { WatchHook } from '../hooks/events.ts';
import { type HookInfo, hooksOfType } from '../hooks/index.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode, ignoring } from '../kube/errors.ts';
import { Lease } from '../kube/kinds.ts';
import { acquireLease } from '../kube/lease.ts';
import { type AnyKind, type AnyObject, groupKind, type ObjectMeta } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import type { Run } from '../kube/run.ts';
import { StateStore } from '../kube/state.ts';
import { filtersOf } from '../kube/watch-scope.ts';
import { servedVersions } from './reads.ts';
import { roleHoldOf, setRoleHold } from './role-holds.ts';

export function finalizerOf(project: string, { name, options }: Described<WatchHook>): string | undefined {
  if (options.finalizer !== true) return options.finalizer || undefined;
  return `podless.dev/${project}-${digest(name, 8)}`;
}

export const hasFinalizer = ({ metadata }: AnyObject, finalizer: string): boolean =>
  metadata.finalizers?.includes(finalizer) ?? false;

/** The list is replaced whole, so the write fails if someone else has changed the object. */
const finalizersPatch = ({ metadata: { resourceVersion } }: AnyObject, finalizers: string[]): object => ({
  metadata: { finalizers, resourceVersion },
});

/** Returns the object with the finalizer, or undefined if it has changed or gone since it was read. */
export async function addFinalizer(
  client: KubeClient,
  kind: AnyKind,
  object: AnyObject,
  finalizer: string,
): Promise<AnyObject | undefined> {
  const patch = finalizersPatch(object, [...(object.metadata.finalizers ?? []), finalizer]);
  return (await client.patch(kind, object.metadata, patch).catch(ignoring(404, 409))) as AnyObject | undefined;
}

/** Returns false when there was nothing to remove. A newer object of the same name is left alone. */
export function removeFinalizer(
  client: KubeClient,
  kind: AnyKind,
  target: ObjectMeta,
  finalizer: string,
): Promise<boolean> {
  return retryOnConflict(client.api.deadline, async () => {
    const live = (await client.get(kind, target)) as AnyObject | undefined;
    if (!live || live.metadata.uid !== target.uid || !hasFinalizer(live, finalizer)) return false;
    const others = live.metadata.finalizers?.filter((name) => name !== finalizer) ?? [];
    await client.patch(kind, live.metadata, finalizersPatch(live, others)).catch(ignoring(404));
    return true;
  });
}

const maxPasses = 5;
const settleMs = 500;

const names = z.optional(z.array(z.string()));

/** Where a finalizer is in use. This is stored before any is added, so that they can be found once the hook is gone. */
const usageSchema = z.object({
  finalizer: z.string(),
  apiVersion: z.string(),
  kind: z.string(),
  namespaces: names,
  names,
  /** The CLI or the deploy, which has wider permissions than the function, has already removed it. */
  cleared: z.optional(z.boolean()),
});

type Usage = z.output<typeof usageSchema>;

const storeOf = ({ client, settings }: Run): StateStore<Usage[]> =>
  new StateStore(client, settings.name, 'events-finalizers', { version: 1, schema: z.array(usageSchema) });

const usagesOf = ({ settings }: Run, hooks: readonly HookInfo[]): Usage[] =>
  hooksOfType(hooks, 'watch').flatMap((hook) => {
    const finalizer = finalizerOf(settings.name, hook);
    const { namespaces, names } = hook.options;
    return finalizer ? { finalizer, apiVersion: hook.kind.apiVersion, kind: hook.kind.kind, namespaces, names } : [];
  });

const staleAmong = (stored: Usage[], wanted: Usage[]): Usage[] =>
  stored.filter((usage) => !wanted.some((other) => digestJson(other) === digestJson({ ...usage, cleared: undefined })));

const covers = (usage: Usage, finalizer: string, object: AnyObject): boolean =>
  usage.finalizer === finalizer &&
  groupKind(usage) === groupKind(object) &&
  usage.names?.includes(object.metadata.name) !== false &&
  (!object.metadata.namespace || usage.namespaces?.includes(object.metadata.namespace) !== false);

/** Removes a usage's finalizer from every object that none of the `kept` usages covers, and returns their number. */
async function clear(run: Run, usage: Usage, kept: Usage[]): Promise<number> {
  const count = await clearObjects(run.client, usage, kept);
  await releaseRoles(run, usage, kept);
  return count;
}

async function releaseRoles(run: Run, usage: Usage, kept: Usage[]): Promise<void> {
  const hold = roleHoldOf(usage.finalizer, usage);
  const stillHeld = kept.flatMap((other) => (roleHoldOf(other.finalizer, other) === hold && other.namespaces) || []);
  for (const namespace of new Set(usage.namespaces).difference(new Set(stillHeld))) {
    // A function that may not read its Role has put no hold on it.
    await setRoleHold(run, hold, namespace, false).catch(ignoring(403));
  }
}

async function clearObjects(client: KubeClient, usage: Usage, kept: Usage[]): Promise<number> {
  const { finalizer, kind } = usage;
  const [apiVersion] = await servedVersions(client, usage);
  if (!apiVersion) return 0;
  const resource = await client.resource({ apiVersion, kind });
  const lists = filtersOf(resource, usage).map((filter) => client.list(resource, { ...filter, metadataOnly: true }));
  const held = (await Promise.all(lists))
    .flat()
    .filter((object) => hasFinalizer(object, finalizer) && !kept.some((other) => covers(other, finalizer, object)));
  const remove = ({ metadata }: AnyObject): Promise<boolean> => removeFinalizer(client, resource, metadata, finalizer);
  return (await pMap(held, remove, { concurrency: 16 })).filter(Boolean).length;
}

async function clearAll(run: Run, usages: Usage[], kept: Usage[]): Promise<number> {
  const counts = await pMap(usages, (usage) => clear(run, usage, kept), { concurrency: 1 });
  return counts.reduce((sum, count) => sum + count, 0);
}

/** Records the hooks' finalizers before they run, and removes those of hooks that are gone. Returns the failures. */
export async function trackFinalizers(run: Run, hooks: readonly HookInfo[]): Promise<string[]> {
  const store = storeOf(run);
  const stored = (await store.load()) ?? [];
  const wanted = usagesOf(run, hooks);
  const left: Usage[] = [];
  const failures: string[] = [];
  for (const usage of staleAmong(stored, wanted)) {
    await clear({ ...run, client: run.client.with({ deadline: run.deadline }) }, usage, wanted).catch((error) => {
      const refused = hasCode(error, 403);
      if (refused && usage.cleared) return;
      left.push(usage);
      const cause = refused ? 'the function no longer has permission; run "podless install"' : messageOf(error);
      failures.push(`cannot remove the finalizer ${usage.finalizer} from objects of kind ${usage.kind}: ${cause}`);
    });
  }
  if (stored.length + wanted.length > 0) await store.save([...wanted, ...left]);
  return failures;
}

/** Removes the finalizers that none of `hooks` uses any more. Call it before narrowing the function's RBAC rules. */
export function removeStaleFinalizers(run: Run, hooks: readonly HookInfo[]): Promise<number> {
  return retryOnConflict(run.deadline, async () => {
    const store = storeOf(run);
    const stored = (await store.load()) ?? [];
    const wanted = usagesOf(run, hooks);
    const stale = staleAmong(stored, wanted);
    if (stale.length === 0) return 0;
    const count = await clearAll(run, stale, wanted);
    await store.save(stored.map((usage) => (stale.includes(usage) ? { ...usage, cleared: true } : usage)));
    return count;
  });
}

/** Removes the finalizers of `hooks`, and of all hooks that came before them, and returns the number removed. */
export async function removeFinalizers(run: Run, hooks: readonly HookInfo[]): Promise<number> {
  const wanted = usagesOf(run, hooks);
  const usages = [...wanted, ...staleAmong((await storeOf(run).load()) ?? [], wanted)];
  // The holds go first: while a deleted Role is held, a run that listens can put each finalizer back.
  for (const usage of usages) await releaseRoles(run, usage, []);
  let total = 0;
  // The API server takes a moment to see that a Role is gone, so this repeats until it finds nothing.
  for (let pass = 0; pass < maxPasses; pass++) {
    const count = await clearAll(run, usages, []);
    if (count === 0) return total;
    total += count;
    await run.deadline.sleep(settleMs);
  }
  throw new Error('the events function keeps adding its finalizers; stop it, and try again');
}

const lastRunWaitMs = 30_000;

/** For when the function has been removed. A run that is still listening would put the finalizers back, so it ends first. */
export async function removeFinalizersAfterLastRun(run: Run): Promise<void> {
  const target = { name: 'events', namespace: stateNamespace(run.settings.name) };
  const hasRun = await run.client.get(Lease, target);
  const lease = hasRun && (await acquireLease(run.client, { ...target, request: 'handover', waitMs: lastRunWaitMs }));
  if (hasRun && !lease) throw new Error('a run of the events function has not ended yet');
  await removeStaleFinalizers(run, []).finally(() => lease?.release());
}
