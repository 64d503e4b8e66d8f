import { poll } from '../core/poll.ts';
import { dataKinds } from '../core/settings/constraints.ts';
import type { DeleteOptions } from '../kube/client.ts';
import { hasCode } from '../kube/errors.ts';
import { Namespace } from '../kube/kinds.ts';
import { groupKind, type KubeObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import type { Result } from './changes.ts';
import { hasFlag } from './metadata.ts';
import { isCrd } from './plan.ts';

/** Whether deleting the object can destroy data that no manifest brings back. */
export const holdsData = (object: KubeObject): boolean =>
  isCrd(object) || (dataKinds as readonly string[]).includes(groupKind(object));

/** Whether the settings let podless delete objects of this kind without being asked to by name. */
export const mayDelete = (object: KubeObject, { apply }: Run['settings']): boolean =>
  !holdsData(object) || (apply.pruneAlso as string[]).includes(object.kind);

/** The annotation or label of kluctl, Helm, Flux or Argo CD that protects an object from deletion, if it has one. */
export function protectionOf(object: KubeObject): string | undefined {
  const { annotations = {}, labels = {} } = object.metadata;
  const flux = 'kustomize.toolkit.fluxcd.io/prune';
  const argoOptions = annotations['argocd.argoproj.io/sync-options']?.split(',') ?? [];
  if (hasFlag(object, 'kluctl.io/skip-delete')) return 'kluctl.io/skip-delete';
  if (annotations['helm.sh/resource-policy']?.trim().toLowerCase() === 'keep') return 'helm.sh/resource-policy';
  if ([annotations[flux], labels[flux]].some((value) => value?.toLowerCase() === 'disabled')) return flux;
  const option = argoOptions.map((each) => each.trim()).find((each) => /^(Prune|Delete)=(false|confirm)$/i.test(each));
  return option && `argocd.argoproj.io/sync-options: ${option}`;
}

/** Rethrows `error` unless the namespace is gone or going. Our Role goes with it, which makes a read a 403, not a 404. */
export async function unlessNamespaceIsDeleted(
  { client }: Run,
  name: string | undefined,
  error: unknown,
): Promise<undefined> {
  if (!name || !hasCode(error, 403)) throw error;
  const namespace = await client.get(Namespace, { name }).catch(() => Promise.reject(error));
  if (namespace && !namespace.metadata.deletionTimestamp) throw error;
}

/** The UID and resourceVersion are preconditions, so an object that changed after it was checked gives a 409. */
export async function deleteLive(
  { client }: Run,
  live: KubeObject,
  propagation?: DeleteOptions['propagation'],
): Promise<void> {
  if (!live.metadata.deletionTimestamp)
    await client.delete({ apiVersion: live.apiVersion, kind: live.kind }, { ...live.metadata, propagation });
}

/** A terminating object cannot be created again yet. It is `waiting` for `waitSeconds`, and `failed` after that. */
export function terminating({ settings }: Run, { metadata }: KubeObject): Result {
  const isStuck = Date.now() - Date.parse(metadata.deletionTimestamp ?? '') > settings.apply.waitSeconds * 1000;
  const finalizers = metadata.finalizers?.length ? `, and waits for ${metadata.finalizers.join(', ')}` : '';
  return { action: isStuck ? 'failed' : 'waiting', message: `it is being deleted${finalizers}` };
}

/** Deletes an object and waits for it to go. Gives the result to report if it is still there. */
export async function deleteAndWait(
  run: Run,
  live: KubeObject,
  propagation?: DeleteOptions['propagation'],
): Promise<Result | undefined> {
  await deleteLive(run, live, propagation);
  if (run.client.api.scope.dryRun) return undefined;
  let result: Result | undefined;
  await poll(run.deadline, async () => {
    const now = await run.client.get({ apiVersion: live.apiVersion, kind: live.kind }, live.metadata);
    result = now && now.metadata.uid === live.metadata.uid ? terminating(run, now) : undefined;
    return result?.action === 'waiting' ? undefined : true;
  });
  return result;
}
