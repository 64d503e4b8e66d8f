import { poll } from '../core/poll.ts';
import { dataKinds } from '../core/settings/constraints.ts';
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

/** The annotation that protects an object from deletion, if it has one. */
export function protectionOf(object: KubeObject): string | undefined {
  if (hasFlag(object, 'kluctl.io/skip-delete')) return 'kluctl.io/skip-delete';
  return object.metadata.annotations?.['helm.sh/resource-policy'] === 'keep' ? 'helm.sh/resource-policy' : undefined;
}

/** The UID and resourceVersion are preconditions, so an object that changed after it was checked gives a 409. */
export async function deleteLive({ client }: Run, live: KubeObject): Promise<void> {
  if (!live.metadata.deletionTimestamp)
    await client.delete({ apiVersion: live.apiVersion, kind: live.kind }, live.metadata);
}

/** A terminating object cannot be created again yet. It is `waiting` for `waitSeconds`, and `failed` after that. */
export function terminating({ settings }: Run, { metadata }: KubeObject): Result {
  const isStuck = Date.now() - Date.parse(metadata.deletionTimestamp ?? '') > settings.apply.waitSeconds * 1000;
  const finalizers = metadata.finalizers?.length ? `, and waits for ${metadata.finalizers.join(', ')}` : '';
  return { action: isStuck ? 'failed' : 'waiting', message: `it is being deleted${finalizers}` };
}

/** Deletes an object and waits for it to go. Gives the result to report if it is still there. */
export async function deleteAndWait(run: Run, live: KubeObject): Promise<Result | undefined> {
  await deleteLive(run, live);
  if (run.client.api.scope.dryRun) return undefined;
  let result: Result | undefined;
  await poll(run.deadline, async () => {
    const now = await run.client.get({ apiVersion: live.apiVersion, kind: live.kind }, live.metadata);
    result = now && now.metadata.uid === live.metadata.uid ? terminating(run, now) : undefined;
    return result?.action === 'waiting' ? undefined : true;
  });
  return result;
}
