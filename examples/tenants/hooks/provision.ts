import { type Kube, type KubeObject, type ObjectOf, ownedBy, watch } from 'podless';
import { Namespace, ResourceQuota, RoleBinding } from 'podless/kinds';
import { Tenant } from './tenant.ts';

const rbac = 'rbac.authorization.k8s.io';
const parts = [Namespace, ResourceQuota, RoleBinding];

const namespaceOf = (tenant: KubeObject): string => `tenant-${tenant.metadata.name}`;

const isOwnedBy = (object: KubeObject, owner: KubeObject): boolean =>
  object.metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid) ?? false;

async function applyParts(kube: Kube, tenant: ObjectOf<typeof Tenant>): Promise<void> {
  const { admins, cpu, memory } = tenant.spec;
  const namespace = namespaceOf(tenant);
  const ownerReferences = [ownedBy(tenant)];
  const metadata = { name: 'tenant', namespace, ownerReferences };
  await kube.apply({ ...Namespace, metadata: { name: namespace, ownerReferences } });
  await kube.apply({ ...ResourceQuota, metadata, spec: { hard: { 'requests.cpu': cpu, 'requests.memory': memory } } });
  await kube.apply({
    ...RoleBinding,
    metadata,
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'admin' },
    subjects: admins.map((name) => ({ apiGroup: rbac, kind: 'Group', name })),
  });
}

/** The status has no timestamp, so writing it again changes nothing and does not trigger the hook. */
function report(kube: Kube, tenant: KubeObject, reason: string, message = ''): Promise<unknown> {
  return kube.patchStatus(Tenant, tenant.metadata, {
    namespace: namespaceOf(tenant),
    observedGeneration: tenant.metadata.generation,
    conditions: [{ type: 'Ready', status: reason === 'Provisioned' ? 'True' : 'False', reason, message }],
  });
}

export const provision = watch(
  Tenant,
  {
    owns: parts,
    finalizer: 'example.com/tenant',
    writes: [
      ...parts,
      { ...Tenant, subresource: 'status' },
      // RBAC requires `bind` to grant a role whose permissions the function does not have itself.
      { apiGroups: [rbac], resources: ['clusterroles'], resourceNames: ['admin'], verbs: ['bind'] },
    ],
  },
  async ({ type, object: tenant, kube, requeueAfter }) => {
    const name = namespaceOf(tenant);
    const namespace = await kube.get(Namespace, { name });
    if (type === 'Deleted') {
      if (!namespace || !isOwnedBy(namespace, tenant)) return;
      if (!namespace.metadata.deletionTimestamp) await kube.delete(Namespace, { name, uid: namespace.metadata.uid });
      // The Tenant stays until its namespace is gone.
      return requeueAfter('1m');
    }
    if (namespace && !isOwnedBy(namespace, tenant)) {
      // Adopting it would hand it to the Tenant's admins, and delete it with the Tenant.
      await report(kube, tenant, 'NamespaceTaken', `the namespace ${name} belongs to someone else`);
      return requeueAfter('5m');
    }
    if (namespace?.metadata.deletionTimestamp) {
      return report(kube, tenant, 'NamespaceTerminating', 'it will be made again once it is gone');
    }
    try {
      await applyParts(kube, tenant);
    } catch (error) {
      await report(kube, tenant, 'Failed', String(error));
      throw error;
    }
    return report(kube, tenant, 'Provisioned');
  },
);
