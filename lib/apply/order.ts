import { type AnyKind, groupKind } from '../kube/objects.ts';

const rbac = 'rbac.authorization.k8s.io';
const admission = 'admissionregistration.k8s.io';

/** The order of applying. What admission or a starting Pod looks up comes before the objects that need it. */
const tiers = [
  ['CustomResourceDefinition.apiextensions.k8s.io', 'Namespace'],
  ['ServiceAccount', 'ResourceQuota', 'LimitRange', `Role.${rbac}`, `ClusterRole.${rbac}`],
  ['ConfigMap', 'Secret', 'Service', 'PersistentVolume', `RoleBinding.${rbac}`, `ClusterRoleBinding.${rbac}`],
  [], // Every kind that is not listed.
  // These intercept other requests, and can fail them until the Pods behind them run.
  [
    'APIService.apiregistration.k8s.io',
    `MutatingWebhookConfiguration.${admission}`,
    `ValidatingWebhookConfiguration.${admission}`,
    `MutatingAdmissionPolicyBinding.${admission}`,
    `ValidatingAdmissionPolicyBinding.${admission}`,
  ],
];

const tierByKind = new Map(tiers.flatMap((kinds, tier) => kinds.map((kind) => [kind, tier])));

/** CRDs and Namespaces. */
export const foundationTier = 0;
const classTier = 1;
const ordinaryTier = 3;
export const webhookTier = 4;

export const tierOf = (kind: AnyKind): number =>
  tierByKind.get(groupKind(kind)) ?? (kind.kind.endsWith('Class') ? classTier : ordinaryTier);

/** Groups objects by the tier of their kind, first tier first. */
export function inTiers<T extends AnyKind>(objects: T[]): T[][] {
  const groups = Map.groupBy(objects, tierOf);
  return [...groups].sort(([a], [b]) => a - b).map(([, group]) => group);
}
