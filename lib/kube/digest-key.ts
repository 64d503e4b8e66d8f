/**
 * Stored state holds digests of manifests and of filter results, and whoever may read a ConfigMap could test guesses at
 * a password against a plain digest. So each is keyed, with a random key that only a Secret holds.
 */
import { createHmac, randomBytes } from 'node:crypto';
import { projectLabel, stateNamespace } from '../core/names.ts';
import type { KubeClient } from './client.ts';
import { hasCode, ignoring } from './errors.ts';
import { Secret } from './kinds.ts';

/** Turns a plain digest into a keyed one. It needs no more than the digest, so stored ones can be migrated. */
export type KeyDigest = (digest: string) => string;

/**
 * The Secret without its key. `podless install` creates it, and the first run that needs the key fills it in. Functions
 * may not create it, as they could then make it a token Secret and read another function's token.
 */
export const digestKeySecret = (project: string): Secret => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name: 'digest-key', namespace: stateNamespace(project), labels: { [projectLabel]: project } },
  type: 'Opaque',
});

const newKey = (): string => randomBytes(32).toString('base64');

export const keyedWith =
  (key = newKey()): KeyDigest =>
  (digest) =>
    createHmac('sha256', key).update(digest).digest('hex').slice(0, 16);

async function storedKey(client: KubeClient, project: string): Promise<string | undefined> {
  const empty = digestKeySecret(project);
  const live = await client.get(Secret, empty.metadata);
  if (live?.data?.key || client.api.scope.dryRun) return live?.data?.key;
  if (!live) await client.create(empty).catch(ignoring(409));
  const filled = await client.update(Secret, empty.metadata, (secret) => {
    secret.data = { ...secret.data, key: secret.data?.key || newKey() };
  });
  return filled.data?.key;
}

/** Reads the project's key, and makes one if there is none. A dry run does not store the one that it makes. */
export async function loadDigestKey(client: KubeClient, project: string): Promise<KeyDigest> {
  try {
    return keyedWith(await storedKey(client, project));
  } catch (error) {
    if (hasCode(error, 403)) error.message += '; "podless install" creates this Secret, and lets the functions use it';
    throw error;
  }
}
