import { type Kube, type ObjectOf, ownedBy, referenced, setCondition, watch } from 'podless';
import { ConfigMap, Namespace, ResourceQuota, RoleBinding } from 'podless/kinds';
import { Tenant } from './tenant.ts';

type Quota = Record<string, string>;

const rbac = 'rbac.authorization.k8s.io';
const parts = [Namespace, ResourceQuota, RoleBinding];

// A change to a plan runs the hook for the Tenants that are on it.
const plans = referenced(ConfigMap, { namespaces: ['plans'] }, async ({ object: plan, kube }) =>
  (await kube.list(Tenant)).filter(({ spec }) => spec.plan === plan.metadata.name).map(({ metadata }) => metadata),
);

async function provide(kube: Kube, tenant: ObjectOf<typeof Tenant>, namespace: string, hard: Quota): Promise<void> {
  const ownerReferences = [ownedBy(tenant)];
  const metadata = { name: 'tenant', namespace, ownerReferences };
  // This throws if the namespace is someone else's, so the Tenant's admins never get it.
  await kube.apply({ ...Namespace, metadata: { name: namespace, ownerReferences } });
  await kube.apply({ ...ResourceQuota, metadata, spec: { hard } });
  await kube.apply({
    ...RoleBinding,
    metadata,
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'admin' },
    subjects: tenant.spec.admins.map((name) => ({ apiGroup: rbac, kind: 'Group', name })),
  });
}

export const provision = watch(
  Tenant,
  {
    owns: parts,
    references: [plans],
    finalizer: 'example.com/tenant',
    generationChanged: true,
    reads: [{ ...ConfigMap, namespace: 'plans' }],
    writes: [
      ...parts,
      { ...Tenant, subresource: 'status' },
      // RBAC requires `bind` to grant a role whose permissions the function does not have itself.
      { apiGroups: [rbac], resources: ['clusterroles'], resourceNames: ['admin'], verbs: ['bind'] },
    ],
  },
  async ({ type, object: tenant, kube, recordEvent, requeueAfter }) => {
    const namespace = `tenant-${tenant.metadata.name}`;
    if (type === 'Deleted') {
      const live = await kube.get(Namespace, { name: namespace });
      if (!live?.metadata.ownerReferences?.some(({ uid }) => uid === tenant.metadata.uid)) return;
      if (!live.metadata.deletionTimestamp) await kube.delete(Namespace, live.metadata);
      // The Tenant stays until its namespace is gone.
      return requeueAfter('1m');
    }
    const report = (status: 'True' | 'False', reason: string, message?: string): Promise<unknown> => {
      const conditions = setCondition(tenant, { type: 'Ready', status, reason, message });
      return kube.patchStatus(Tenant, tenant.metadata, { namespace, conditions });
    };
    const plan = await kube.get(ConfigMap, { name: tenant.spec.plan, namespace: 'plans' });
    try {
      // Without a quota from its plan, the namespace takes no new Pods.
      await provide(kube, tenant, namespace, plan?.data ?? { pods: '0' });
    } catch (error) {
      await report('False', 'Failed', 'see the Event HookFailed');
      throw error;
    }
    if (plan?.data) return report('True', 'Provisioned');
    const message = `the plan ${tenant.spec.plan} is missing or empty`;
    await recordEvent({ type: 'Warning', reason: 'PlanNotFound', message });
    return report('False', 'PlanNotFound', message);
  },
);
