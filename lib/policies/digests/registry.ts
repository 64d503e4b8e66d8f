/** Asks a registry for the digest of a tag, by the OCI distribution specification. */
import { createHash } from 'node:crypto';
import * as z from 'zod/mini';
import { PublicError } from '../../index.ts';
import { bodyOf, ImageUnavailable, isDigest, jsonOf, send } from './http.ts';

/** Indexes are accepted, or the registry would choose one platform's image for all nodes. */
const accept = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const maxRedirects = 3;

/** A registry may name other hosts, for tokens and in redirects, but may not lead from HTTPS to anything else. */
function urlNamedBy(response: Response, text: string): URL {
  const from = new URL(response.url);
  const url = URL.parse(text, from.href);
  if (url && !url.username && !url.password && ['https:', from.protocol].includes(url.protocol)) return url;
  throw new PublicError(`${from.host} pointed to an address that is not HTTPS`);
}

/** Follows redirects. `authorization` goes only to the origin of `url`. */
async function request(url: URL, method: string, signal: AbortSignal, authorization?: string): Promise<Response> {
  for (let [next, redirects] = [url, 0]; ; redirects++) {
    const headers = { accept, ...(authorization && next.origin === url.origin && { authorization }) };
    const response = await send(next, { method, headers, signal });
    const location = response.status >= 300 && response.status < 400 && response.headers.get('location');
    if (!location || redirects === maxRedirects) return response;
    await response.body?.cancel();
    next = urlNamedBy(response, location);
  }
}

async function refuseFailure(response: Response): Promise<void> {
  if (response.ok) return;
  await response.body?.cancel();
  if (response.status === 404) throw new ImageUnavailable('the registry has no such image');
  // Many registries do not tell whether a repository is private or absent.
  if ([401, 403].includes(response.status)) throw new ImageUnavailable('it does not exist, or needs other credentials');
  throw new PublicError(`${new URL(response.url).host} answered with the status ${response.status}`);
}

const tokenAnswer = z.object({ token: z.optional(z.string()), access_token: z.optional(z.string()) });

/** The Authorization header that meets the challenge of a 401. */
async function signIn(
  challenged: Response,
  scope: string,
  signal: AbortSignal,
  basic?: string,
): Promise<string | undefined> {
  const challenge = challenged.headers.get('www-authenticate') ?? '';
  const parameter = (name: string): string | undefined =>
    new RegExp(`[ ,]${name}=(?:"([^"]*)"|([^\\s,]+))`, 'i').exec(challenge)?.slice(1).join('');
  const realm = /^bearer /i.test(challenge) && parameter('realm');
  if (!realm) return basic;

  const url = urlNamedBy(challenged, realm);
  const service = parameter('service');
  if (service) url.searchParams.set('service', service);
  url.searchParams.set('scope', parameter('scope') ?? scope);
  const headers = basic ? { authorization: basic } : undefined;
  const response = await send(url, { headers, signal });
  await refuseFailure(response);
  const answer = tokenAnswer.safeParse(jsonOf(await bodyOf(response))).data;
  const token = answer?.token || answer?.access_token;
  if (!token || !/^[!-~]+$/.test(token)) throw new PublicError(`${url.host} gave no token`);
  return `Bearer ${token}`;
}

/** A digest is the hash of the manifest's bytes, as they were served. */
async function hashOf(response: Response): Promise<string> {
  const manifest = await bodyOf(response);
  if (!z.object({ schemaVersion: z.literal(2) }).safeParse(jsonOf(manifest)).success) {
    throw new PublicError(`${new URL(response.url).host} did not answer with an image manifest`);
  }
  return `sha256:${createHash('sha256').update(manifest).digest('hex')}`;
}

export interface Tag {
  /** Such as `https://ghcr.io`. */
  origin: string;
  repository: string;
  tag: string;
}

/** `basic` is an Authorization header. It is sent only when the registry asks, to itself or to its token service. */
export async function registryDigest(
  { origin, repository, tag }: Tag,
  signal: AbortSignal,
  basic?: string,
): Promise<string> {
  let url = new URL(`/v2/${repository}/manifests/${tag}`, origin);
  let authorization: string | undefined;
  // Docker Hub does not count a HEAD as a pull.
  let method = 'HEAD';
  let response = await request(url, method, signal);
  if (response.status === 405) {
    method = 'GET';
    response = await request(url, method, signal);
  }
  if (response.status === 401) {
    await response.body?.cancel();
    url = new URL(response.url);
    // The credentials are for the registry in the image's name, and not for one that it redirects to.
    const own = url.origin === new URL(origin).origin ? basic : undefined;
    authorization = await signIn(response, `repository:${repository}:pull`, signal, own);
    if (authorization) response = await request(url, method, signal, authorization);
  }
  const digest = response.headers.get('docker-content-digest');
  if (method === 'HEAD' && response.ok && isDigest(digest)) return digest;
  if (method === 'HEAD' && (response.ok || response.status === 405)) {
    response = await request(url, 'GET', signal, authorization);
  }
  await refuseFailure(response);
  return hashOf(response);
}
