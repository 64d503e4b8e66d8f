import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { afterAll, beforeAll } from 'vitest';

export const digestOf = (text) => `sha256:${createHash('sha256').update(text).digest('hex')}`;
export const basic = (user, password) => `Basic ${btoa(`${user}:${password}`)}`;

/** A server on loopback, which records its requests and answers with `[status, headers, body]`. */
export function useServer(answer) {
  const served = { host: '', requests: [], answer };
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const { method, url, headers } = request;
    served.requests.push({ method, url, headers, body });
    const reply = await served.answer(served.requests.at(-1), served);
    if (reply) response.writeHead(reply[0], reply[1]).end(reply[2]);
    else request.socket.destroy();
  });
  beforeAll(async () => {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    served.host = `127.0.0.1:${server.address().port}`;
  });
  afterAll(() => server.close().closeAllConnections());
  return served;
}

export const manifestOf = (name, version = 1) => JSON.stringify({ schemaVersion: 2, manifests: [], name, version });

/**
 * A registry whose behaviour follows from a repository's first word: `open`, `basic`, `token` (private), `anonymous`
 * (a token for anyone) or `bare` (no digest header). The login is ci:hunter2-pull, and the tag `absent` does not exist.
 */
export function registryAnswer({ url, headers }, { host, version }) {
  const { pathname, searchParams } = new URL(url, `http://${host}`);
  const signedIn = headers.authorization === basic('ci', 'hunter2-pull');
  if (pathname === '/token') {
    const scope = searchParams.get('scope');
    if (searchParams.get('service') !== 'stand-in' || (headers.authorization && !signedIn)) return [401];
    return [200, {}, JSON.stringify({ access_token: signedIn || scope.includes(':anonymous') ? scope : 'nothing' })];
  }
  const [, repository, tag] = /^\/v2\/(.+)\/manifests\/(.+)$/.exec(pathname);
  const [style] = repository.split('/');
  const scope = `repository:${repository}:pull`;
  if (style === 'basic' && !signedIn) return [401, { 'www-authenticate': 'Basic realm="stand-in"' }];
  if (['token', 'anonymous'].includes(style) && headers.authorization !== `Bearer ${scope}`) {
    return [401, { 'www-authenticate': `Bearer realm="http://${host}/token",service="stand-in",scope="${scope}"` }];
  }
  if (tag === 'absent') return [404];
  const takesIndex = ['oci.image.index', 'manifest.list'].every((type) => headers.accept.includes(type));
  const manifest = manifestOf(takesIndex ? `${repository}:${tag}` : 'one platform', version);
  return [200, style === 'bare' ? {} : { 'docker-content-digest': digestOf(manifest) }, manifest];
}

export const pullSecret = (name, namespace, auths) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace },
  type: 'kubernetes.io/dockerconfigjson',
  data: { '.dockerconfigjson': btoa(JSON.stringify({ auths })) },
});

export function ecrAnswer({ body }) {
  const { repositoryName, imageIds } = JSON.parse(body);
  const [{ imageTag }] = imageIds;
  if (imageTag === 'forbidden') return [400, {}, '{"__type":"AccessDeniedException","message":"arn:aws:sts::1:role"}'];
  const images = [{ imageId: { imageDigest: digestOf(`${repositoryName}:${imageTag}`) } }];
  const answer = imageTag === 'absent' ? { images: [], failures: [{ failureCode: 'ImageNotFound' }] } : { images };
  return [200, {}, JSON.stringify(answer)];
}
