import { namespacePattern } from '../core/names.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { hasCode, UnknownKindError } from '../kube/errors.ts';
import {
  type AnyKind,
  type AnyObject,
  type Condition,
  groupOf,
  type Kind,
  type KubeObject,
  type ManagedFieldsEntry,
  type ObjectName,
} from '../kube/objects.ts';
import type { LabelSelector } from '../kube/selectors.ts';

export interface ComponentKind {
  group?: string;
  kind: string;
}

export type ComponentStatus = Partial<Record<'group' | 'kind' | 'name' | 'link' | 'status', string>>;

export interface Application extends KubeObject {
  spec?: { componentKinds?: ComponentKind[]; selector?: LabelSelector; descriptor?: { version?: string } };
  status?: {
    observedGeneration?: number;
    componentsReady?: string;
    components?: ComponentStatus[];
    conditions?: (Condition & { lastUpdateTime?: string })[];
  };
}

export const applicationGroup = 'app.k8s.io';

export const valueAnnotation = 'kappnav.status.value';
export const flyoverAnnotation = 'kappnav.status.flyover';
export const translationAnnotation = 'kappnav.status.flyover.nls';
/** Holds what the page needs and the Application's schema has no field for. */
export const detailsAnnotation = 'podless.dev/status-details';

export const Application: Kind<Application> & Resource = {
  apiVersion: `${applicationGroup}/v1beta1`,
  kind: 'Application',
  plural: 'applications',
  namespaced: true,
};

/** Checks the group too, since Argo CD also has a kind named Application. */
export const isApplication = ({ apiVersion, kind }: AnyKind): boolean =>
  kind === Application.kind && groupOf(apiVersion) === applicationGroup;

export const idOf = ({ namespace, name }: ObjectName): string => `${namespace}/${name}`;

export const commaList = (text = ''): string[] => text.split(/[\s,]+/).filter(Boolean);

/** The namespaces that may hold an Application's components, besides its own. */
export const otherNamespacesOf = ({ metadata }: Application): string[] =>
  commaList(metadata.annotations?.['kappnav.component.namespaces']);

export const isNamespaceName = (text: string): boolean => namespacePattern.test(text);

const ownsFlyover = ({ fieldsV1 }: ManagedFieldsEntry): boolean =>
  Boolean((fieldsV1 as AnyObject | undefined)?.['f:metadata']?.['f:annotations']?.[`f:${flyoverAnnotation}`]);

/** Whether that field manager stored the status of an Application from `listApplications`. */
export const wasStoredBy = ({ metadata }: Application, manager: string | undefined): boolean =>
  Boolean(metadata.managedFields?.some((entry) => entry.manager === manager));

/** Of `managedFields`, it keeps only what `wasStoredBy` needs. */
export async function listApplications(client: KubeClient, namespace?: string): Promise<Application[]> {
  try {
    const applications = await client.list(Application, { namespace });
    // Applications stay in memory for the whole run, and managedFields is half of their size.
    for (const { metadata } of applications) {
      metadata.managedFields = metadata.managedFields?.filter(ownsFlyover).map(({ manager }) => ({ manager }));
    }
    return applications;
  } catch (error) {
    if (!hasCode(error, 404)) throw error;
    throw new UnknownKindError(
      'the cluster has no Application CRD; the reconcile function installs it, as does "podless dev"',
    );
  }
}

const canContainApplications = ({ spec }: Application): boolean =>
  Array.isArray(spec?.componentKinds) &&
  spec.componentKinds.some((entry) => /^application$/i.test(entry?.kind?.trim()));

/** Lists one namespace's Applications and any that they could contain, without cluster-wide permissions. */
export async function listApplicationsFrom(client: KubeClient, start: string): Promise<Application[]> {
  const namespaces = new Set([start]);
  const lists: Application[][] = [];
  for (const namespace of namespaces) {
    const found = await listApplications(client, namespace);
    lists.push(found);
    for (const other of found.filter(canContainApplications).flatMap(otherNamespacesOf).filter(isNamespaceName))
      namespaces.add(other);
  }
  return lists.flat();
}
