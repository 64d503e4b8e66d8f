/** What the API server's own admission plugins give a Pod from other objects. A workload's template gets none of it. */
import { cloneJson, isRecord, jsonEqual } from '../core/json.ts';
import type { RuleAccess } from '../hooks/access.ts';
import type { Awaitable } from '../hooks/definition.ts';
import type { Backend } from '../hooks/kube.ts';
import { completePod } from '../kube/built-in-defaults.ts';
import { LimitRange, PriorityClass, RuntimeClass, ServiceAccount } from '../kube/kinds.ts';
import type { AnyKind, AnyObject } from '../kube/objects.ts';

/** The objects of a kind in a namespace or the cluster. With a name, there is at most one. */
export type LookUp = (kind: AnyKind, where: { namespace?: string; name?: string }) => Awaitable<AnyObject[]>;

export const lookUpIn =
  (reader: Pick<Backend, 'get' | 'list'>): LookUp =>
  async (kind, { namespace, name }) =>
    name ? [(await reader.get(kind, { namespace, name })) ?? []].flat() : reader.list(kind, { namespace });

/** What `podAfterPlugins` reads. */
export const pluginPermissions: RuleAccess[] = [
  { apiGroups: [''], resources: ['limitranges'], verbs: ['list'] },
  { apiGroups: [''], resources: ['serviceaccounts'], verbs: ['get'] },
  { apiGroups: ['scheduling.k8s.io'], resources: ['priorityclasses'], verbs: ['list'] },
  { apiGroups: ['node.k8s.io'], resources: ['runtimeclasses'], verbs: ['get'] },
];

type PodSpec = AnyObject['spec'];

function addPriority(spec: PodSpec, classes: AnyObject[]): void {
  // If a race has left several defaults, the lowest counts.
  const [chosen] = classes
    .filter(({ metadata, globalDefault }) =>
      spec.priorityClassName ? metadata.name === spec.priorityClassName : globalDefault,
    )
    .sort((a, b) => a.value - b.value);
  if (!chosen) return;
  spec.priorityClassName = chosen.metadata.name;
  spec.priority = chosen.value;
  spec.preemptionPolicy = chosen.preemptionPolicy ?? 'PreemptLowerPriority';
}

function addRuntimeClass(spec: PodSpec, { overhead, scheduling }: AnyObject): void {
  if (overhead?.podFixed) spec.overhead ??= overhead.podFixed;
  if (scheduling?.nodeSelector) spec.nodeSelector = { ...scheduling.nodeSelector, ...spec.nodeSelector };
  const isNew = (added: object): boolean => !spec.tolerations.some((own: object) => jsonEqual(own, added));
  spec.tolerations.push(...(scheduling?.tolerations ?? []).filter(isNew));
}

/**
 * A Pod as the plugins of an ordinary cluster leave it. They run before and after the mutating webhooks. `isComplete`
 * says that it has been through `completePod`, which saves a copy if no other object has anything for it.
 */
export async function podAfterPlugins(written: AnyObject, lookUp: LookUp, isComplete = false): Promise<AnyObject> {
  if (!isRecord(written.spec)) return written;
  const { namespace } = written.metadata;
  const { serviceAccountName, serviceAccount, imagePullSecrets, runtimeClassName } = written.spec as PodSpec;
  const name = serviceAccountName || serviceAccount || 'default';
  const found = await Promise.all([
    namespace ? lookUp(LimitRange, { namespace }) : [],
    namespace && !imagePullSecrets?.length ? lookUp(ServiceAccount, { namespace, name }) : [],
    lookUp(PriorityClass, {}),
    runtimeClassName ? lookUp(RuntimeClass, { name: runtimeClassName }) : [],
  ]);
  if (isComplete && found.every(({ length }) => length === 0)) return written;
  const [limitRanges, [account], priorityClasses, [runtimeClass]] = found;
  const pod = cloneJson(written);
  if (account?.imagePullSecrets?.length) pod.spec.imagePullSecrets = cloneJson(account.imagePullSecrets);
  addPriority(pod.spec, priorityClasses);
  completePod(pod, limitRanges);
  if (runtimeClass) addRuntimeClass(pod.spec, cloneJson(runtimeClass));
  return pod;
}
