import { poll } from '../core/poll.ts';
import { dataKinds } from '../core/settings/constraints.ts';
import { groupKind, type KubeObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import type { Step } from './changes.ts';
import { hasFlag } from './crds/marks.ts';
import { isCrd } from './plan.ts';

export const isPrecious = (object: KubeObject): boolean =>
  isCrd(object) || (dataKinds as readonly string[]).includes(groupKind(object));

/** Whether the settings let podless delete objects of this kind of its own accord. */
export const mayDelete = (object: KubeObject, { apply }: Run['settings']): boolean =>
  !isPrecious(object) || (apply.pruneAlso as string[]).includes(object.kind);

/** The annotation that protects an object from deletion, if it has one. */
export function protectionOf(object: KubeObject): string | undefined {
  if (hasFlag(object, 'kluctl.io/skip-delete')) return 'kluctl.io/skip-delete';
  return object.metadata.annotations?.['helm.sh/resource-policy'] === 'keep' ? 'helm.sh/resource-policy' : undefined;
}

/** Deletes the very version that was judged. Any other gives a 409. */
export async function remove({ client }: Run, live: KubeObject): Promise<void> {
  if (!live.metadata.deletionTimestamp)
    await client.delete({ apiVersion: live.apiVersion, kind: live.kind }, live.metadata);
}

/** An object that is being deleted cannot be made again yet. One that is stuck is a failure. */
export function stillDeleting({ settings }: Run, { metadata }: KubeObject): Step {
  const isStuck = Date.now() - Date.parse(metadata.deletionTimestamp ?? '') > settings.apply.waitSeconds * 1000;
  const finalizers = metadata.finalizers?.length ? `, and waits for ${metadata.finalizers.join(', ')}` : '';
  return { action: isStuck ? 'failed' : 'waiting', message: `it is being deleted${finalizers}` };
}

/** Deletes an object and waits for it to go. Gives the reason if it is still there. */
export async function removeAndWait(run: Run, live: KubeObject): Promise<Step | undefined> {
  await remove(run, live);
  if (run.client.api.scope.dryRun) return undefined;
  let step: Step | undefined;
  await poll(run.deadline, async () => {
    const now = await run.client.get({ apiVersion: live.apiVersion, kind: live.kind }, live.metadata);
    step = now && now.metadata.uid === live.metadata.uid ? stillDeleting(run, now) : undefined;
    return step?.action === 'waiting' ? undefined : true;
  });
  return step;
}
