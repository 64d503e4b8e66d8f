/** Keeps the live values of what a Helm chart generates, so that a deploy does not replace passwords and certificates. */
import pMap from 'p-map';
import { digestJson } from '../core/digest.ts';
import { messageOf } from '../core/errors.ts';
import { cloneJson, type JsonRecord } from '../core/json.ts';
import { isSecret } from '../core/redact.ts';
import type { KubeClient } from '../kube/client.ts';
import type { AnyObject } from '../kube/objects.ts';
import type { FieldPath, GeneratedField, Manifest } from './plan.ts';

const concurrency = 8;

function fieldAt(object: unknown, path: FieldPath): unknown {
  return path.reduce((value, step) => {
    if (typeof step !== 'object') return (value as JsonRecord | undefined)?.[step];
    return Array.isArray(value) ? value.find((entry) => entry?.name === step.name) : undefined;
  }, object);
}

/** The string at a path, decoded if it is in a Secret's `data`. */
export function plainTextOf(object: AnyObject | undefined, path: FieldPath): string | undefined {
  const value = fieldAt(object, path);
  if (typeof value !== 'string') return value?.toString();
  return isSecret(object) && path[0] === 'data' ? Buffer.from(value, 'base64').toString('latin1') : value;
}

/** A copy of the object with other values at these paths. */
export function withFields(object: AnyObject, paths: FieldPath[], valueAt: (path: FieldPath) => unknown): AnyObject {
  const copy = paths.length > 0 ? cloneJson(object) : object;
  for (const path of paths) (fieldAt(copy, path.slice(0, -1)) as JsonRecord)[path.at(-1) as string] = valueAt(path);
  return copy;
}

interface Compared {
  manifest: Manifest;
  live?: AnyObject;
  /** Why the live object could not be read. */
  error?: string;
}

/** Whether this Secret is about to get, or already has, the certificates of this very render. */
function hasRenderedCertificates({ manifest: { object, generated }, live, error }: Compared): boolean {
  if (error) return false;
  const isRendered = ({ path }: GeneratedField) =>
    (fieldAt(live, path) ?? fieldAt(object, path)) === fieldAt(object, path);
  return isSecret(object) && Boolean(generated?.fields.some((field) => field.certificate && isRendered(field)));
}

/** Keeping a field that is only partly generated would hide a change to its other part. */
function hiddenChange(live: AnyObject | undefined, { path, pattern }: GeneratedField): string | undefined {
  if (!pattern || new RegExp(`^${pattern}$`).test(plainTextOf(live, path) ?? '')) return undefined;
  const field = path.map((step) => (typeof step === 'object' ? step.name : step)).join('.');
  return (
    `${field} has changed, but also holds a value that the chart generates, which the change would replace; ` +
    'set that value in helm-values.yaml, or remove the field from the live object'
  );
}

function withLiveValues(compared: Compared, renewed: Set<string | undefined>): Manifest {
  const { manifest, live, error } = compared;
  const { object, generated } = manifest;
  // A caBundle has to follow its Secret, when that is created anew.
  const follows = !isSecret(object) && renewed.has(generated?.release);
  const { kept = [], taken = [] } = Object.groupBy(generated?.fields ?? [], ({ path, certificate }) =>
    (certificate && follows) || !fieldAt(live, path) ? 'taken' : 'kept',
  );
  const unresolved = error ?? kept.map((field) => hiddenChange(live, field)).find(Boolean);
  const paths = kept.map(({ path }) => path);
  const resolved = withFields(object, paths, (path) => fieldAt(live, path));
  // An object whose digest is unchanged is not applied again.
  const certificates = [...kept, ...taken].flatMap(({ path, certificate }) =>
    certificate && !isSecret(object) ? [fieldAt(resolved, path)] : [],
  );
  const digest = certificates.length > 0 ? digestJson([manifest.digest, certificates.sort()]) : manifest.digest;
  return { ...manifest, object: resolved, digest, unresolved };
}

/** The manifests that have generated fields, each with what replaces it. */
export async function keepGeneratedValues(client: KubeClient, manifests: Manifest[]): Promise<Map<Manifest, Manifest>> {
  async function compare(manifest: Manifest): Promise<Compared> {
    const { apiVersion, kind, metadata } = manifest.object;
    const resource = await client.served({ apiVersion, kind });
    const target = {
      name: metadata.name,
      namespace: resource?.namespaced ? (metadata.namespace ?? 'default') : undefined,
    };
    return { manifest, live: resource && ((await client.get(resource, target)) as AnyObject | undefined) };
  }
  const withGenerated = manifests.filter(({ generated }) => generated);
  const compareOrFail = (manifest: Manifest): Promise<Compared> =>
    compare(manifest).catch((error) => ({
      manifest,
      error: `its generated values could not be read: ${messageOf(error)}`,
    }));
  const compared = await pMap(withGenerated, compareOrFail, { concurrency });
  const renewed = new Set(compared.filter(hasRenderedCertificates).map(({ manifest }) => manifest.generated?.release));
  return new Map(compared.map((each) => [each.manifest, withLiveValues(each, renewed)]));
}
