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
  spec.priority ??= chosen.value;
  spec.preemptionPolicy ??= chosen.preemptionPolicy ?? 'PreemptLowerPriority';
}

function addRuntimeClass(spec: PodSpec, { overhead, scheduling }: AnyObject): void {
  if (overhead?.podFixed) spec.overhead ??= overhead.podFixed;
  if (scheduling?.nodeSelector) spec.nodeSelector = { ...scheduling.nodeSelector, ...spec.nodeSelector };
  const isNew = (added: object): boolean => !spec.tolerations.some((own: object) => jsonEqual(own, added));
  spec.tolerations.push(...(scheduling?.tolerations ?? []).filter(isNew));
}

/** A copy of the Pod, as the plugins of an ordinary cluster leave it. They run before and after the mutating webhooks. */
export async function podAfterPlugins(written: AnyObject, lookUp: LookUp): Promise<AnyObject> {
  const pod = cloneJson(written);
  const {
    spec,
    metadata: { namespace },
  } = pod;
  if (!isRecord(pod.spec)) return pod;
  const account = spec.serviceAccountName || spec.serviceAccount || 'default';
  const [limitRanges, [serviceAccount], priorityClasses, [runtimeClass]] = await Promise.all([
    namespace ? lookUp(LimitRange, { namespace }) : [],
    namespace && !spec.imagePullSecrets?.length ? lookUp(ServiceAccount, { namespace, name: account }) : [],
    lookUp(PriorityClass, {}),
    spec.runtimeClassName ? lookUp(RuntimeClass, { name: spec.runtimeClassName }) : [],
  ]);
  if (serviceAccount?.imagePullSecrets?.length) spec.imagePullSecrets = cloneJson(serviceAccount.imagePullSecrets);
  addPriority(spec, priorityClasses);
  completePod(pod, limitRanges);
  if (runtimeClass) addRuntimeClass(spec, cloneJson(runtimeClass));
  return pod;
}
