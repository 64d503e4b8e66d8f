/** The objects that deployment.yaml names without defining them: those to delete, and those to wait for. */

import type { Resource } from '../kube/discovery.ts';
import { UnknownKindError } from '../kube/errors.ts';
import { type AnyObject, groupKind, type KubeObject } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import type { Run } from '../kube/run.ts';
import { failure } from './changes.ts';
import { appliedBy } from './crds/marks.ts';
import { offLimits, type Pass } from './pass.ts';
import { idOf, type Reference } from './plan.ts';
import { removeAndWait } from './remove.ts';

/** The kinds that fit, each at its preferred version. A group that cannot be read matters only if none fits. */
export async function servedKinds({ client }: Run, { group, kind }: Omit<Reference, 'name'>): Promise<Resource[]> {
  const groups = group === '' ? new Map([['', ['v1']]]) : await client.discovery.groups(client.api);
  const versions = group === undefined ? [...groups.values()].flat() : (groups.get(group) ?? []);
  const answers = await Promise.allSettled(
    versions.map((version) => client.discovery.resourcesOf(client.api, version)),
  );
  const fitting = answers
    .flatMap((answer) => (answer.status === 'fulfilled' ? answer.value : []))
    .filter((resource) => (kind ?? resource.kind) === resource.kind && resource.verbs.includes('get'));
  const unread = answers.find((answer) => answer.status === 'rejected');
  if (unread && fitting.length === 0) throw unread.reason;
  return [...Map.groupBy(fitting, groupKind).values()].map(([preferred]) => preferred as Resource);
}

export async function liveObjects(run: Run, reference: Reference): Promise<AnyObject[]> {
  const { group, kind = 'any kind', name, namespace = 'default' } = reference;
  const kinds = await servedKinds(run, reference);
  if (kinds.length === 0)
    throw new UnknownKindError(`the cluster does not serve ${kind}${group ? ` in ${group}` : ''}`);
  const found = await Promise.all(kinds.map((resource) => run.client.get(resource, { name, namespace })));
  return found.filter((live) => live !== undefined);
}

export const standInFor = ({ group, kind = '*', name, namespace }: Reference): KubeObject => ({
  apiVersion: group ? `${group}/*` : '*',
  kind,
  metadata: { name, namespace },
});

/** Never rejects. False when the object is still there. */
export async function deleteReferenced(pass: Pass, reference: Reference): Promise<boolean> {
  let isGone = true;
  await retryOnConflict(pass.deadline, async () => {
    for (const live of await liveObjects(pass, reference)) {
      // Our own successor to it would be deleted and made again on every run.
      if (pass.wanted.has(idOf(live)) && appliedBy(live) === pass.settings.name) continue;
      const obstacle = pass.stopped() ?? offLimits(pass, live) ?? (await removeAndWait(pass, live));
      isGone &&= obstacle?.action !== 'waiting';
      pass.report(live, obstacle ?? { action: 'deleted', before: live });
    }
  }).catch((error) => pass.report(standInFor(reference), failure(error)));
  return isGone;
}
