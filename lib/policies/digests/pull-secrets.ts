/** Finds the credentials with which the kubelet would pull an image. */
import * as z from 'zod/mini';
import type { Kube } from '../../index.ts';
import { type PodSpec, Secret, ServiceAccount } from '../../kinds.ts';
import type { ImageReference } from '../images.ts';
import { jsonOf } from './http.ts';

export interface Login {
  /** Such as `ghcr.io` or `*.example.com:5000`. */
  host: string;
  /** What a repository's name must start with. */
  path: string;
  /** An Authorization header. */
  basic: string;
}

const text = z.nullish(z.string());
const auths = z.record(z.string(), z.object({ auth: text, username: text, password: text }));

function authsOf({ type, data = {} }: Secret): z.output<typeof auths> | undefined {
  const file = (key: string): unknown => jsonOf(Buffer.from(data[key] ?? '', 'base64'));
  if (type === 'kubernetes.io/dockercfg') return auths.safeParse(file('.dockercfg')).data;
  if (type !== 'kubernetes.io/dockerconfigjson') return undefined;
  return z.object({ auths }).safeParse(file('.dockerconfigjson')).data?.auths;
}

const loginsIn = (secret: Secret): Login[] =>
  Object.entries(authsOf(secret) ?? {}).map(([server, { auth, username, password }]) => {
    const [host = '', ...path] = server.replace(/^https?:\/\//, '').split('/');
    const pair = auth ? Buffer.from(auth, 'base64') : Buffer.from(`${username ?? ''}:${password ?? ''}`);
    return {
      host: host.toLowerCase().replace(/^index\.docker\.io$/, 'docker.io'),
      // Docker writes the API's version after the host.
      path: path.join('/').replace(/^v[12]\//, ''),
      basic: `Basic ${pair.toString('base64')}`,
    };
  });

// A tenant chooses how many there are, and each costs calls.
const maxSecrets = 16;
const maxLoginsTried = 4;

/** The logins in a Pod's pull Secrets. `readable` is true for all of them, or their names. */
export async function loginsOf(
  { imagePullSecrets, serviceAccountName }: Partial<PodSpec>,
  { kube, namespace }: { kube: Kube; namespace: string },
  readable: true | string[],
): Promise<Login[]> {
  // The API server has copied the service account's to a real Pod, but not to the Pod of a template or a file.
  const references = imagePullSecrets?.length
    ? imagePullSecrets
    : (await kube.get(ServiceAccount, { name: serviceAccountName || 'default', namespace }))?.imagePullSecrets;
  const names = (references ?? [])
    .map(({ name = '' }) => name)
    .filter((name) => /^[a-z\d][a-z\d.-]*$/.test(name) && (readable === true || readable.includes(name)));
  const secrets = [...new Set(names)].slice(0, maxSecrets).map((name) => kube.get(Secret, { name, namespace }));
  return (await Promise.all(secrets)).flatMap((secret) => (secret ? loginsIn(secret) : []));
}

/** A `*` stands for any part of one label of the host's name. The ports must be the same. */
function matchesHost(pattern: string, host: string): boolean {
  const [[patternName = '', patternPort], [name = '', port]] = [pattern.split(':'), host.split(':')];
  const [globs, labels] = [patternName.split('.'), name.split('.')];
  const matchesLabel = (glob: string, index: number): boolean => {
    const [start = '', end, ...more] = glob.split('*');
    const label = labels[index] ?? '';
    return end === undefined
      ? glob === label
      : more.length === 0 && label.startsWith(start) && label.slice(start.length).endsWith(end);
  };
  return patternPort === port && globs.length === labels.length && globs.every(matchesLabel);
}

/** The Authorization headers to try for an image, with those for the longest path first. */
export function authorizationsFor({ registry, repository }: ImageReference, logins: Login[]): string[] {
  const matching = logins
    .filter(({ host, path }) => matchesHost(host, registry) && repository.startsWith(path))
    .sort((a, b) => b.path.length - a.path.length);
  return [...new Set(matching.map(({ basic }) => basic))].slice(0, maxLoginsTried);
}
