/** Storage version migration. */
import pMap from 'p-map';
import * as z from 'zod/mini';
import { digest } from '../../core/digest.ts';
import { messageOf } from '../../core/errors.ts';
import { ignoring } from '../../kube/errors.ts';
import { CustomResourceDefinition } from '../../kube/kinds.ts';
import { type AnyKind, describeObject, type KubeObject, versionOf } from '../../kube/objects.ts';
import type { Run } from '../../kube/run.ts';
import { StateStore } from '../../kube/state.ts';
import { entryVersionPatch } from '../managed-fields.ts';
import { storageVersion } from './guards.ts';

type Crd = CustomResourceDefinition;

const concurrency = 8;
const pageSize = 200;

/** A migration's checkpoint: the CRD's UID and generation, and the last object that was rewritten. */
const checkpointFormat = { version: 1, schema: z.object({ of: z.string(), after: z.string() }) };

/** The kind of a CRD's objects, at the version in which they are stored if that is served. */
function storedKind({ spec }: Crd): AnyKind | undefined {
  const served = spec.versions.filter((version) => version.served);
  const version = served.find(({ storage }) => storage) ?? served[0];
  const { kind, plural } = spec.names;
  return version && { apiVersion: `${spec.group}/${version.name}`, kind, plural, namespaced: spec.scope !== 'Cluster' };
}

/** Lists come in the order of this key. */
const keyOf = ({ metadata }: KubeObject): string => `${metadata.namespace ?? ''}/${metadata.name}`;

/** Any write stores an object in the current storage version, even one that changes nothing. */
async function rewrite({ client }: Run, kind: AnyKind, object: KubeObject, desired: Crd): Promise<void> {
  const isRemoved = (apiVersion: string): boolean =>
    !desired.spec.versions.some(({ name }) => name === versionOf(apiVersion));
  const patch = entryVersionPatch(object, isRemoved, kind.apiVersion);
  try {
    await client.patch(kind, object.metadata, patch.length > 0 ? patch : {}).catch(ignoring(404));
  } catch (error) {
    throw new Error(`${describeObject(object)} could not be rewritten as ${kind.apiVersion}: ${messageOf(error)}`);
  }
}

/**
 * Rewrites every object in the storage version, then removes the others from `status.storedVersions`, so that they
 * can be dropped. Gives the CRD, or undefined when time ran out: the next run continues from a checkpoint.
 */
export async function migrateStoredObjects(run: Run, crd: Crd, desired: Crd): Promise<Crd | undefined> {
  const { client, settings, deadline, log } = run;
  const { name, uid, generation, resourceVersion } = crd.metadata;
  const kind = storedKind(crd);
  if (!kind) throw new Error('it serves no version, so its stored objects cannot be rewritten');
  const store = new StateStore(client, settings.name, `migration-${digest(name)}`, checkpointFormat);
  const of = `${uid}/${generation}`;
  const saved = await store.load();
  let after = saved?.of === of ? saved.after : '';

  for await (const { items, next } of client.pages(kind, { metadataOnly: true, pageSize })) {
    const left = items.filter((object) => keyOf(object) > after);
    await pMap(left, (object) => rewrite(run, kind, object, desired), { concurrency });
    after = left.map(keyOf).at(-1) ?? after;
    if (next && left.length > 0 && deadline.passed) {
      await store.save({ of, after });
      return undefined;
    }
  }
  const trimmed = { metadata: { resourceVersion }, status: { storedVersions: [storageVersion(crd)] } };
  const migrated = await client.patch(CustomResourceDefinition, { name, subresource: 'status' }, trimmed);
  if (saved) await store.delete();
  log.info(`rewrote the objects of ${name} as ${storageVersion(crd)}`);
  return migrated;
}
