import { resolveDigests } from 'podless/policies';
import { admit } from 'podless/testing';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { authorizationsFor } from '../../lib/policies/digests/pull-secrets.ts';
import { parseImage } from '../../lib/policies/images.ts';
import { pod } from '../support/objects.ts';
import { basic, digestOf, ecrAnswer, manifestOf, pullSecret, registryAnswer, useServer } from './registry.ts';

const registry = useServer(registryAnswer);
const other = useServer(registryAnswer);
const ecr = useServer(ecrAnswer);
const login = { username: 'ci', password: 'hunter2-pull' };

beforeEach(() => {
  Object.assign(registry, { requests: [], answer: registryAnswer, version: 1 });
  Object.assign(other, { requests: [], answer: registryAnswer });
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.useRealTimers();
});

const hookWith = (options = {}) =>
  resolveDigests({ registries: [`http://${registry.host}`], pullSecrets: true, ...options });
const at = (name) => `${registry.host}/${name}`;
const pinned = (name, version = 1) => `${at(name)}@${digestOf(manifestOf(name, version))}`;

/** The image that a Pod ends up with, or its denial. */
async function imageOf(image, { hook = hookWith(), secrets = [], namespace = 'shop' } = {}) {
  const written = pod('web', namespace, { image });
  written.spec.imagePullSecrets = secrets.map(({ metadata: { name } }) => ({ name }));
  const { object, denials } = await admit(hook, written, { objects: secrets });
  return denials[0] ?? object.spec.containers[0].image;
}
const ownSecret = (entry = login, name = 'pull') => pullSecret(name, 'shop', { [registry.host]: entry });

test.each(['open', 'bare', 'anonymous', 'basic', 'token'])(
  'finds the index of an image in a %s repository',
  async (style) => {
    expect(await imageOf(at(`${style}/web:1`), { secrets: [ownSecret()] })).toBe(pinned(`${style}/web:1`));
  },
);

test('pins init containers and image volumes, asks once for one image, and leaves a digest alone', async () => {
  const written = pod('web', 'shop', { image: at('open/web:1') });
  const fixed = `${at('open/web:2')}@${digestOf('other')}`;
  written.spec.initContainers = [
    { name: 'a', image: at('open/web:1') },
    { name: 'b', image: fixed },
  ];
  written.spec.volumes = [{ name: 'model', image: { reference: at('open/model') } }];
  const { object, findings } = await admit(hookWith(), written);
  expect(findings).toEqual([]);
  expect(object.spec.initContainers.map(({ image }) => image)).toEqual([pinned('open/web:1'), fixed]);
  expect(object.spec.volumes[0].image.reference).toBe(pinned('open/model:latest').replace(':latest', ''));
  expect(registry.requests.map(({ method }) => method)).toEqual(['HEAD', 'HEAD']);
});

test('a tag that has moved is seen once the cache has expired', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const hook = hookWith();
  await imageOf(at('open/web:1'), { hook });
  registry.version = 2;
  expect(await imageOf(at('open/web:1'), { hook })).toBe(pinned('open/web:1'));
  vi.advanceTimersByTime(10_001);
  expect(await imageOf(at('open/web:1'), { hook })).toBe(pinned('open/web:1', 2));
});

describe('credentials', () => {
  test('come from auth, from the old format, and from the next Secret if one is refused or broken', async () => {
    const old = {
      ...ownSecret(),
      type: 'kubernetes.io/dockercfg',
      data: {
        '.dockercfg': btoa(JSON.stringify({ [`http://${registry.host}/v1/`]: { auth: btoa('ci:hunter2-pull') } })),
      },
    };
    const broken = { ...ownSecret(login, 'broken'), data: { '.dockerconfigjson': btoa('{') } };
    const secrets = [broken, ownSecret({ ...login, password: 'expired' }, 'expired'), old];
    expect(await imageOf(at('token/web:1'), { secrets })).toBe(pinned('token/web:1'));
  });

  test('of one namespace do not answer for another', async () => {
    const hook = hookWith();
    expect(await imageOf(at('token/web:1'), { hook, secrets: [ownSecret()] })).toBe(pinned('token/web:1'));
    expect(await imageOf(at('token/web:1'), { hook, namespace: 'other' })).toContain('needs other credentials');
  });

  test.each([[false], [['another']]])('are not read with pullSecrets: %j', async (pullSecrets) => {
    const options = { hook: hookWith({ pullSecrets }), secrets: [ownSecret()] };
    expect(await imageOf(at('basic/web:1'), options)).toContain('needs other credentials');
  });

  test('are sent neither to another listed registry, nor to one that a redirect leads to', async () => {
    registry.answer = ({ url }) => [307, { location: `http://${other.host}${url}` }];
    const hook = hookWith({ registries: [`http://${registry.host}`, `http://${other.host}`] });
    const options = { hook, secrets: [ownSecret()] };
    expect(await imageOf(at('anonymous/web:1'), options)).toBe(pinned('anonymous/web:1'));
    for (const image of [at('basic/web:1'), at('token/web:1'), `${other.host}/basic/web:1`])
      expect(await imageOf(image, options)).toContain('needs other credentials');
    expect(JSON.stringify(other.requests)).not.toContain(basic('ci', 'hunter2-pull'));
  });

  test.each([
    ['*.example.com', '', 'eu.example.com/web', true],
    ['*.example.com', '', 'a.eu.example.com/web', false],
    ['eu-*.example.com', '', 'us-1.example.com/web', false],
    ['example.com', '', 'example.com:5000/web', false],
    ['example.com', '', 'example.com.example.org/web', false],
    ['example.com', 'team', 'example.com/other/web', false],
    ['docker.io', '', 'nginx', true],
  ])('for %s/%s apply to %s: %s', (host, path, image, applies) => {
    expect(authorizationsFor(parseImage(image), [{ host, path, basic: 'login' }]).length > 0).toBe(applies);
  });
});

test('an image that is outside the list, or is no valid name, causes no call', async () => {
  const hook = hookWith({ registries: [`http://${registry.host}/open/team`] });
  const images = [
    `${other.host}/open/team/web:1`,
    ...['open/team-b/web', 'open/team/../../x', 'open/team/web?a=b'].map(at),
  ];
  for (const image of images) expect(await imageOf(image, { hook })).toBe(image);
  expect([...registry.requests, ...other.requests]).toEqual([]);
});

describe('a failure', () => {
  test('to find the image is a denial that is not remembered', async () => {
    const hook = hookWith({ failurePolicy: 'Ignore' });
    expect(await imageOf(at('open/web:absent'), { hook })).toBe(
      `container main: cannot find the digest of ${at('open/web:absent')}: the registry has no such image`,
    );
    registry.answer = () => [200, { 'docker-content-digest': digestOf('pushed') }];
    expect(await imageOf(at('open/web:absent'), { hook })).toContain(digestOf('pushed'));
  });

  test.each([
    ['answered with the status 503', () => [503]],
    ['answered with the status 429', () => [429]],
    ['did not answer (', () => undefined],
    ['did not answer with an image manifest', () => [200, { 'docker-content-digest': 'sha256:x' }, '<html>']],
    ['answered with over 4 MiB', () => [200, {}, ' '.repeat(5 * 2 ** 20)]],
    ['answered with the status 302', ({ url }) => [302, { location: url }]],
    ['not HTTPS', () => [401, { 'www-authenticate': 'Bearer realm="data:,token"' }]],
  ])('of the registry follows failurePolicy, and says that it %s', async (text, answer) => {
    registry.answer = answer;
    const denial = await imageOf(at('open/web:1'));
    expect([denial.startsWith('failed: '), denial]).toEqual([true, expect.stringContaining(text)]);
    expect(await imageOf(at('open/web:1'), { hook: hookWith({ failurePolicy: 'Ignore' }) })).toBe(at('open/web:1'));
  });

  test.each([
    [
      'drops one connection',
      (request) => (registry.requests.length > 1 ? registryAnswer(request, registry) : undefined),
    ],
    ['refuses HEAD', (request) => (request.method === 'HEAD' ? [405] : registryAnswer(request, registry))],
  ])('is overcome if the registry %s', async (_, answer) => {
    registry.answer = answer;
    expect(await imageOf(at('anonymous/web:1'))).toBe(pinned('anonymous/web:1'));
  });
});

describe('ECR', () => {
  const host = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
  const hook = resolveDigests({ registries: [`${host}/team`] });
  beforeEach(() => {
    vi.stubEnv('AWS_ENDPOINT_URL_ECR', `http://${ecr.host}`);
    vi.stubEnv('AWS_ACCESS_KEY_ID', 'test-key');
    vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'test-secret');
    vi.stubEnv('AWS_SESSION_TOKEN', 'test-token');
  });

  test('is asked as the role, which may read only the listed repositories', async () => {
    expect(await imageOf(`${host}/team/web:1`, { hook })).toBe(`${host}/team/web:1@${digestOf('team/web:1')}`);
    expect(ecr.requests[0].headers).toMatchObject({
      authorization: expect.stringMatching(/Credential=test-key\/\d+\/eu-west-1\/ecr\//),
      'x-amz-security-token': 'test-token',
    });
    expect(JSON.parse(ecr.requests[0].body).registryId).toBe('123456789012');
    const arn = `arn:\${AWS::Partition}:ecr:eu-west-1:123456789012:repository/team`;
    expect(hook.options.iam).toEqual([{ actions: ['ecr:BatchGetImage'], resources: [arn, `${arn}/*`] }]);
  });

  test.each(['dkr.ecr-fips.us-east-1.amazonaws.com', 'dkr-ecr.us-east-1.on.aws'])(
    'is known at %s too',
    async (name) => {
      const image = `123456789012.${name}/web:1`;
      const own = resolveDigests({ registries: [`123456789012.${name}`] });
      expect(own.options.iam[0].resources).toEqual([expect.stringMatching(/:us-east-1:123456789012:repository\/\*$/)]);
      expect(await imageOf(image, { hook: own })).toBe(`${image}@${digestOf('web:1')}`);
    },
  );

  test('tells a missing image from a missing permission', async () => {
    expect(await imageOf(`${host}/team/web:absent`, { hook })).toMatch(/^container main: .* no such image$/);
    expect(await imageOf(`${host}/team/web:forbidden`, { hook })).toMatch(/^failed: .* with AccessDeniedException$/);
  });
});
