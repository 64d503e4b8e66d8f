import { type Kube, type ObjectOf, ownedBy, setCondition, watch } from 'podless';
import { Namespace, ResourceQuota, RoleBinding } from 'podless/kinds';
import { Tenant } from './tenant.ts';

const rbac = 'rbac.authorization.k8s.io';
const parts = [Namespace, ResourceQuota, RoleBinding];

async function applyParts(kube: Kube, tenant: ObjectOf<typeof Tenant>, namespace: string): Promise<void> {
  const { admins, cpu, memory } = tenant.spec;
  const ownerReferences = [ownedBy(tenant)];
  const metadata = { name: 'tenant', namespace, ownerReferences };
  // This throws if the namespace is someone else's, so the Tenant's admins never get it.
  await kube.apply({ ...Namespace, metadata: { name: namespace, ownerReferences } });
  await kube.apply({ ...ResourceQuota, metadata, spec: { hard: { 'requests.cpu': cpu, 'requests.memory': memory } } });
  await kube.apply({
    ...RoleBinding,
    metadata,
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'admin' },
    subjects: admins.map((name) => ({ apiGroup: rbac, kind: 'Group', name })),
  });
}

export const provision = watch(
  Tenant,
  {
    owns: parts,
    finalizer: 'example.com/tenant',
    generationChanged: true,
    writes: [
      ...parts,
      { ...Tenant, subresource: 'status' },
      // RBAC requires `bind` to grant a role whose permissions the function does not have itself.
      { apiGroups: [rbac], resources: ['clusterroles'], resourceNames: ['admin'], verbs: ['bind'] },
    ],
  },
  async ({ type, object: tenant, kube, requeueAfter }) => {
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
    try {
      await applyParts(kube, tenant, namespace);
    } catch (error) {
      await report('False', 'Failed', String(error));
      throw error;
    }
    await report('True', 'Provisioned');
  },
);
