/** The objects that deployment.yaml names without defining them: those to delete, and those to wait for. */
import type { Resource } from '../kube/discovery.ts';
import { UnknownKindError } from '../kube/errors.ts';
import { type AnyObject, groupKind, type KubeObject } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import type { Run } from '../kube/run.ts';
import { type ChangeSet, failure } from './changes.ts';
import { deleteAndWait, unlessNamespaceIsDeleted } from './delete.ts';
import { appliedBy, offLimits } from './metadata.ts';
import { idOf, type Reference } from './plan.ts';
import type { ApplyRun } from './run.ts';

/** The kinds that match, each at its preferred version. A group that cannot be read matters only if none matches. */
export async function servedKinds({ client }: Run, { group, kind }: Omit<Reference, 'name'>): Promise<Resource[]> {
  const groups = group === '' ? new Map([['', ['v1']]]) : await client.discovery.groups(client.api);
  const versions = group === undefined ? [...groups.values()].flat() : (groups.get(group) ?? []);
  const answers = await Promise.allSettled(
    versions.map((version) => client.discovery.resourcesOf(client.api, version)),
  );
  const matching = answers
    .flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []))
    .filter((resource) => (kind ?? resource.kind) === resource.kind && resource.verbs.includes('get'));
  const unread = answers.find((answer) => answer.status === 'rejected');
  if (unread && matching.length === 0) throw unread.reason;
  return [...Map.groupBy(matching, groupKind).values()].map(([preferred]) => preferred as Resource);
}

export async function liveObjects(run: Run, reference: Reference): Promise<AnyObject[]> {
  const { group, kind = 'any kind', name, namespace = 'default' } = reference;
  const kinds = await servedKinds(run, reference);
  if (kinds.length === 0)
    throw new UnknownKindError(`the cluster does not serve ${kind}${group ? ` in ${group}` : ''}`);
  const found = await Promise.all(kinds.map((resource) => run.client.get(resource, { name, namespace })));
  return found.filter((live) => live !== undefined);
}

/** Names the reference in a result. */
export const placeholderFor = ({ group, kind = '*', name, namespace }: Reference): KubeObject => ({
  apiVersion: group ? `${group}/*` : '*',
  kind,
  metadata: { name, namespace },
});

/** Never rejects. False when the object is still there. */
export async function deleteReferenced(run: ApplyRun, reference: Reference, changes: ChangeSet): Promise<boolean> {
  let isGone = true;
  await retryOnConflict(run.deadline, async () => {
    const found = await liveObjects(run, reference).catch((error) =>
      unlessNamespaceIsDeleted(run, reference.namespace, error),
    );
    for (const live of found ?? []) {
      // If a manifest has replaced the object, deleting it would repeat on every run.
      if (run.desiredIds.has(idOf(live)) && appliedBy(live) === run.settings.name) continue;
      const blocked = run.stopped() ?? offLimits(live, run.settings.name) ?? (await deleteAndWait(run, live));
      isGone &&= blocked?.action !== 'waiting';
      changes.add(live, blocked ?? { action: 'deleted', before: live });
    }
  }).catch((error) => changes.add(placeholderFor(reference), failure(error)));
  return isGone;
}
