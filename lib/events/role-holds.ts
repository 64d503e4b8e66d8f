/**
 * With `namespaces`, the function's permissions are a Role and a RoleBinding in each. Deleting a namespace deletes those
 * at once, and the function could then never remove its finalizers. So while a hook has finalizers in a namespace, it
 * keeps one on the Role and the RoleBinding too. RBAC honours both until they are gone.
 */
import { digest } from '../core/digest.ts';
import { functionGroup } from '../core/names.ts';
import type { RuleAccess } from '../hooks/access.ts';
import { PublicError } from '../hooks/failure.ts';
import { ignoring } from '../kube/errors.ts';
import { Role, RoleBinding } from '../kube/kinds.ts';
import { type AnyKind, groupKind } from '../kube/objects.ts';
import { retryOnConflict } from '../kube/retry.ts';
import type { Run } from '../kube/run.ts';

/** It is cluster-wide, so that it outlasts the Role. RBAC does not let the function add a permission that it lacks. */
export const roleHoldRule = (project: string): RuleAccess => ({
  apiGroups: ['rbac.authorization.k8s.io'],
  resources: ['roles', 'rolebindings'],
  resourceNames: [functionGroup(project, 'events')],
  verbs: ['get', 'patch'],
});

/** Each use of a finalizer has its own hold, so that one hook cannot release the Role while another needs it. */
export const roleHoldOf = (finalizer: string, kind: AnyKind): string =>
  `podless.dev/hold-${digest(`${finalizer} ${groupKind(kind)}`, 8)}`;

/** Adds or removes a hold. Where the function has no Role, there is nothing to hold. */
export async function setRoleHold(
  { client, settings }: Run,
  hold: string,
  namespace: string,
  held: boolean,
): Promise<void> {
  const target = { name: functionGroup(settings.name, 'events'), namespace };
  const set = async (kind: AnyKind): Promise<void> => {
    const live = await client.get(kind, target);
    const { finalizers: current = [], resourceVersion } = live?.metadata ?? {};
    if (!live || current.includes(hold) === held) return;
    if (held && live.metadata.deletionTimestamp) {
      throw new PublicError(
        `the function's ${kind.kind} in ${namespace} is being deleted, so a finalizer added there could not be removed`,
      );
    }
    const finalizers = held ? [...current, hold] : current.filter((name) => name !== hold);
    await client.patch(kind, target, { metadata: { finalizers, resourceVersion } }).catch(ignoring(404));
  };
  await Promise.all([Role, RoleBinding].map((kind) => retryOnConflict(client.api.deadline, () => set(kind))));
}
