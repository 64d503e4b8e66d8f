/** The checks and requests behind `apply.onError: replace` and `recreate`. */
import { messageOf } from '../core/errors.ts';
import { collectionPath, objectPath } from '../kube/discovery.ts';
import { hasCode, type KubeError } from '../kube/errors.ts';
import { type AnyObject, groupKind } from '../kube/objects.ts';
import { builtInKinds } from '../kube/rest-mapper.ts';
import type { Run } from '../kube/run.ts';
import { holdsData, protectionOf } from './delete.ts';
import { fieldsOf, ownEntry, subsetAt } from './managed-fields.ts';
import { replaceManager } from './takeover.ts';

const immutable =
  /immutable|updates to .+ are forbidden|cannot change roleRef|may not change once set|may not change fields|may not be changed in an update/i;

/** The object itself is at fault. A denial, an outage or a misspelt field never justifies a replace. */
export const isInvalid = (error: unknown): error is KubeError =>
  hasCode(error, 422) && Boolean(error.details.causes?.some(({ field }) => field));

export const changesImmutableField = ({ details }: KubeError): boolean =>
  Boolean(details.causes?.some(({ field, message = '' }) => field && immutable.test(message)));

/** A dry-run create. AlreadyExists comes only after validation and admission, so it counts as success. */
export async function dryRunCreate({ client }: Run, object: AnyObject): Promise<void> {
  const resource = await client.resource({ apiVersion: object.apiVersion, kind: object.kind });
  const path = collectionPath(resource, object.metadata.namespace);
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  await client.api.request({ method: 'POST', path, query, body: object }).catch((error) => {
    if (!hasCode(error, 409) || error.reason !== 'AlreadyExists') throw error;
  });
}

/** A dry run does not notice that another Service already has the clusterIP. */
const hasNewClusterIp = (desired: AnyObject, live: AnyObject): boolean =>
  groupKind(desired) === 'Service' &&
  [desired.spec?.clusterIP, ...(desired.spec?.clusterIPs ?? [])].some(
    (address) => address && address !== 'None' && !live.spec?.clusterIPs?.includes(address),
  );

/** A custom resource may own volume claims or Secrets, and nothing says which, so its dependents are orphaned. */
export const propagationFor = (live: AnyObject): 'Background' | 'Orphan' =>
  builtInKinds.some((kind) => groupKind(kind) === groupKind(live)) ? 'Background' : 'Orphan';

/** The data that would be deleted along with an object, if any would. */
function dataAtRisk(desired: AnyObject, live: AnyObject, project: string): string | undefined {
  if (holdsData(live)) return `a ${live.kind} holds data`;
  if (live.spec?.persistentVolumeClaimRetentionPolicy?.whenDeleted === 'Delete') {
    return 'its volume claims would be deleted with it; first apply whenDeleted: Retain on its own';
  }
  const [finalizer] = live.metadata.finalizers ?? [];
  if (finalizer && propagationFor(live) === 'Orphan') return `its finalizer ${finalizer} may delete data`;
  if (!['Secret', 'ConfigMap'].includes(groupKind(live))) return undefined;
  const own = fieldsOf(ownEntry(live, project));
  const foreign = ['data', 'binaryData'].flatMap((field) =>
    Object.keys(live[field] ?? {}).filter(
      (key) => desired[field]?.[key] === undefined && !subsetAt(own, [`f:${field}`, `f:${key}`]),
    ),
  );
  return foreign.length > 0 ? `it holds keys that the manifest does not set: ${foreign.join(', ')}` : undefined;
}

/** Why an object must not be deleted and created again, if it must not. */
export async function reasonNotToRecreate(run: Run, desired: AnyObject, live: AnyObject): Promise<string | undefined> {
  const risk = dataAtRisk(desired, live, run.settings.name);
  if (risk) return risk;
  const protection = protectionOf(live) ?? protectionOf(desired);
  if (protection) return `${protection} protects it`;
  if (hasNewClusterIp(desired, live)) return 'its new clusterIP may be taken';
  return dryRunCreate(run, desired).then(
    () => undefined,
    (error) => `its replacement would be refused: ${messageOf(error)}`,
  );
}

/** A PUT of the manifest. The live finalizers and ownerReferences are kept, as controllers rely on them. */
export async function replace({ client, settings }: Run, desired: AnyObject, live: AnyObject): Promise<AnyObject> {
  const { name, namespace, uid, resourceVersion, finalizers, ownerReferences } = live.metadata;
  const resource = await client.resource({ apiVersion: desired.apiVersion, kind: desired.kind });
  return client.api.request({
    method: 'PUT',
    path: objectPath(resource, name, namespace),
    query: { fieldManager: replaceManager(settings.name), fieldValidation: 'Strict' },
    body: { ...desired, metadata: { finalizers, ownerReferences, ...desired.metadata, uid, resourceVersion } },
  });
}
