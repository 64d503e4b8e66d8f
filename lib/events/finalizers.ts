import pMap from 'p-map';
import * as z from 'zod/mini';
import { digest, digestJson } from '../core/digest.ts';
import { messageOf } from '../core/errors.ts';
import type { Described } from '../hooks/definition.ts';
import type { WatchHook } from '../hooks/events.ts';
import { type HookInfo, hooksOfType } from '../hooks/index.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode, ignoring } from '../kube/errors.ts';
import { type AnyKind, type AnyObject, groupKind, type ObjectMeta } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import type { Run } from '../kube/run.ts';
import { StateStore } from '../kube/state.ts';
import { filtersOf } from '../kube/watch-scope.ts';
import { servedVersions } from './selection.ts';

export function finalizerOf(project: string, { name, options }: Described<WatchHook>): string | undefined {
  if (options.finalizer !== true) return options.finalizer || undefined;
  return `podless.dev/${project}-${digest(name, 8)}`;
}

export const holds = ({ metadata }: AnyObject, finalizer: string): boolean =>
  metadata.finalizers?.includes(finalizer) ?? false;

function setFinalizers(
  client: KubeClient,
  kind: AnyKind,
  { metadata }: AnyObject,
  finalizers: string[],
): Promise<unknown> {
  // The list is replaced whole, so the write must fail if someone else changed it.
  return client.patch(kind, metadata, { metadata: { finalizers, resourceVersion: metadata.resourceVersion } });
}

/** Gives the object with the finalizer, or undefined if it has changed or gone since it was read. */
export async function addFinalizer(
  client: KubeClient,
  kind: AnyKind,
  object: AnyObject,
  finalizer: string,
): Promise<AnyObject | undefined> {
  const finalizers = [...(object.metadata.finalizers ?? []), finalizer];
  return (await setFinalizers(client, kind, object, finalizers).catch(ignoring(404, 409))) as AnyObject | undefined;
}

/** False when there was nothing to remove. A later object of the same name keeps its own. */
export function removeFinalizer(
  client: KubeClient,
  kind: AnyKind,
  target: ObjectMeta,
  finalizer: string,
): Promise<boolean> {
  return retryOnConflict(client.api.deadline, async () => {
    const live = (await client.get(kind, target)) as AnyObject | undefined;
    if (!live || live.metadata.uid !== target.uid || !holds(live, finalizer)) return false;
    const others = live.metadata.finalizers?.filter((name) => name !== finalizer) ?? [];
    await setFinalizers(client, kind, live, others).catch(ignoring(404));
    return true;
  });
}

const names = z.optional(z.array(z.string()));

/** Where a finalizer may have been put. It is stored first, so that it can be found when the hook is gone. */
const claimSchema = z.object({
  finalizer: z.string(),
  apiVersion: z.string(),
  kind: z.string(),
  namespaces: names,
  names,
  /** Someone with more rights than the function has already removed it. */
  cleared: z.optional(z.boolean()),
});

type Claim = z.output<typeof claimSchema>;

const storeOf = ({ client, settings }: Run): StateStore<Claim[]> =>
  new StateStore(client, settings.name, 'events-finalizers', { version: 1, schema: z.array(claimSchema) });

const claimsOf = ({ settings }: Run, hooks: readonly HookInfo[]): Claim[] =>
  hooksOfType(hooks, 'watch').flatMap((hook) => {
    const finalizer = finalizerOf(settings.name, hook);
    const { namespaces, names } = hook.options;
    return finalizer ? { finalizer, apiVersion: hook.kind.apiVersion, kind: hook.kind.kind, namespaces, names } : [];
  });

const staleAmong = (stored: Claim[], wanted: Claim[]): Claim[] =>
  stored.filter((claim) => !wanted.some((other) => digestJson(other) === digestJson({ ...claim, cleared: undefined })));

const covers = (claim: Claim, finalizer: string, object: AnyObject): boolean =>
  claim.finalizer === finalizer &&
  groupKind(claim) === groupKind(object) &&
  claim.names?.includes(object.metadata.name) !== false &&
  (!object.metadata.namespace || claim.namespaces?.includes(object.metadata.namespace) !== false);

/** Removes a claim's finalizer from every object that none of the `kept` claims covers, and gives their number. */
async function clear(client: KubeClient, claim: Claim, kept: Claim[]): Promise<number> {
  const { finalizer, kind } = claim;
  const [apiVersion] = await servedVersions(client, claim);
  if (!apiVersion) return 0;
  const resource = await client.resource({ apiVersion, kind });
  const lists = filtersOf(resource, claim).map((filter) => client.list(resource, { ...filter, metadataOnly: true }));
  const held = (await Promise.all(lists))
    .flat()
    .filter((object) => holds(object, finalizer) && !kept.some((other) => covers(other, finalizer, object)));
  const remove = ({ metadata }: AnyObject): Promise<boolean> => removeFinalizer(client, resource, metadata, finalizer);
  return (await pMap(held, remove, { concurrency: 16 })).filter(Boolean).length;
}

async function clearAll(client: KubeClient, claims: Claim[], kept: Claim[]): Promise<number> {
  const counts = await pMap(claims, (claim) => clear(client, claim, kept), { concurrency: 1 });
  return counts.reduce((sum, count) => sum + count, 0);
}

/** For a run, before its hooks: records their finalizers, and removes those of hooks that are gone. Gives failures. */
export async function trackFinalizers(run: Run, hooks: readonly HookInfo[]): Promise<string[]> {
  const store = storeOf(run);
  const stored = (await store.load()) ?? [];
  const wanted = claimsOf(run, hooks);
  const left: Claim[] = [];
  const failures: string[] = [];
  for (const claim of staleAmong(stored, wanted)) {
    await clear(run.client.with({ deadline: run.deadline }), claim, wanted).catch((error) => {
      const refused = hasCode(error, 403);
      if (refused && claim.cleared) return;
      left.push(claim);
      const cause = refused ? 'the function no longer has the rights; run "podless install"' : messageOf(error);
      failures.push(`cannot remove the finalizer ${claim.finalizer} from objects of kind ${claim.kind}: ${cause}`);
    });
  }
  if (stored.length + wanted.length > 0) await store.save([...wanted, ...left]);
  return failures;
}

/** For whoever takes rights from the function: removes the finalizers that none of `hooks` looks after any more. */
export function removeStaleFinalizers(run: Run, hooks: readonly HookInfo[]): Promise<number> {
  return retryOnConflict(run.deadline, async () => {
    const store = storeOf(run);
    const stored = (await store.load()) ?? [];
    const wanted = claimsOf(run, hooks);
    const stale = staleAmong(stored, wanted);
    if (stale.length === 0) return 0;
    const count = await clearAll(run.client, stale, wanted);
    await store.save(stored.map((claim) => (stale.includes(claim) ? { ...claim, cleared: true } : claim)));
    return count;
  });
}

/** Removes the finalizers of `hooks`, and of all hooks that came before them, and gives the number removed. */
export async function removeFinalizers(run: Run, hooks: readonly HookInfo[]): Promise<number> {
  const wanted = claimsOf(run, hooks);
  return clearAll(run.client, [...wanted, ...staleAmong((await storeOf(run).load()) ?? [], wanted)], []);
}
