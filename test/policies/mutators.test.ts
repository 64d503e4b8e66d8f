// The mutators, packaged, behind a real API server.
import * as fc from 'fast-check';
import { Pod, ServiceAccount } from 'podless/kinds';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { useCluster } from '../support/cluster.ts';
import { createNamespace, deployment, pod, uniqueName } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';
import { digestOf, ecrAnswer, manifestOf, pullSecret, registryAnswer, useServer } from './registry.ts';

const cluster = useCluster({ controllers: true });
const registry = useServer(registryAnswer);
const ecr = useServer(ecrAnswer);
const ecrHost = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
let deployed;
let client;

const hooks = () => `
import { mutate } from 'podless';
import { Pod } from 'podless/kinds';
import { defaultRequests, resolveDigests, secureDefaults } from 'podless/policies';

const namespaces = ['defaults', 'restricted'];
export const sidecar = mutate(Pod, { namespaces, operations: ['CREATE'] }, ({ object: { metadata, spec } }) => {
  if (metadata.labels?.sidecar && spec.containers.length === 1)
    spec.containers.push({ name: 'sidecar', image: 'proxy:1', resources: { limits: { memory: '16Mi' } } });
});
export const secure = secureDefaults({ namespaces, runAsUser: 65532 });
export const requests = defaultRequests({ namespaces, cpu: '100m', memory: '128Mi' });
export const digests = resolveDigests({
  namespaces: ['images'],
  registries: ['http://${registry.host}', '${ecrHost}'],
  pullSecrets: ['pull'],
  cacheSeconds: 0.001,
});
`;

const dryRun = (object) => client.with({ dryRun: true }).create(object);
const podWith = (namespace, container = {}, spec = {}, metadata = {}) => {
  const made = pod(uniqueName('pod'), namespace, container, metadata);
  return { ...made, spec: { ...made.spec, ...spec } };
};
const addEphemeral = ({ metadata }, image) =>
  client.patch(
    Pod,
    { ...metadata, subresource: 'ephemeralcontainers' },
    { spec: { ephemeralContainers: [{ name: 'debug', image }] } },
  );

beforeAll(async () => {
  client = cluster.client;
  for (const namespace of ['plain', 'defaults', 'restricted', 'images']) {
    await createNamespace(
      client,
      namespace,
      namespace === 'restricted' ? { 'pod-security.kubernetes.io/enforce': namespace } : {},
    );
    await vi.waitUntil(() => client.get(ServiceAccount, { name: 'default', namespace }), 60_000);
  }
  await client.create(pullSecret('pull', 'images', { [registry.host]: { username: 'ci', password: 'hunter2-pull' } }));
  await client.create({
    ...ServiceAccount,
    metadata: { name: 'ci', namespace: 'images' },
    imagePullSecrets: [{ name: 'pull' }],
  });
  const env = { AWS_ENDPOINT_URL_ECR: `http://${ecr.host}`, AWS_ACCESS_KEY_ID: 'key', AWS_SECRET_ACCESS_KEY: 'secret' };
  deployed = await deployStack(writeProject({ 'hooks/pods.ts': hooks() }), cluster, ['mutate', 'reconcile'], { env });
  await deployed.invoke('reconcile');
  await vi.waitFor(
    async () => expect((await dryRun(podWith('defaults'))).spec.containers[0].securityContext).toBeDefined(),
    60_000,
  );
});
afterAll(() => deployed?.stop());

describe('secureDefaults and defaultRequests', () => {
  test("make a plain Pod, its sidecar and its debug container pass the API server's restricted level", async () => {
    const initContainers = [{ name: 'init', image: 'init:1' }];
    const created = await client.create(podWith('restricted', {}, { initContainers }, { labels: { sidecar: 'yes' } }));
    const { spec } = await addEphemeral(created, 'busybox');
    expect(spec.ephemeralContainers[0].securityContext).toMatchObject({ runAsNonRoot: true, runAsUser: 65532 });
    expect(
      [...spec.initContainers, ...spec.containers, ...spec.ephemeralContainers].map((c) => c.resources.requests),
    ).toEqual([
      { cpu: '100m', memory: '128Mi' },
      { cpu: '100m', memory: '128Mi' },
      { cpu: '100m', memory: '16Mi' },
      undefined,
    ]);
  });

  test('leave a valid Pod valid, and change nothing that it sets', async () => {
    const some = (fields) => fc.record(fields, { requiredKeys: [], noNullPrototype: true });
    const shared = {
      runAsUser: fc.constantFrom(0, 1000),
      runAsNonRoot: fc.boolean(),
      seccompProfile: fc.constant({ type: 'Unconfined' }),
    };
    const capabilities = some({
      add: fc.subarray(['CAP_SYS_ADMIN', 'SYS_ADMIN', 'NET_RAW'], { minLength: 1 }),
      drop: fc.constant(['KILL']),
    });
    const amounts = some({ cpu: fc.constantFrom('0', '10m'), memory: fc.constant('16Mi') });
    const context = some({ ...shared, capabilities, privileged: fc.boolean(), allowPrivilegeEscalation: fc.boolean() });
    const containers = some({ securityContext: context, resources: some({ limits: amounts, requests: amounts }) });
    const specs = some({ securityContext: some(shared), resources: some({ limits: amounts }) });
    const annotations = { 'container.seccomp.security.alpha.kubernetes.io/main': 'unconfined' };
    const cases = [
      [{}, { os: { name: 'windows' } }],
      [{}, { hostNetwork: true, securityContext: { windowsOptions: { hostProcess: true } } }],
      [{}, {}, { annotations }],
      ...(await fc.sample(fc.tuple(containers, specs), { seed: 1, numRuns: 120 })),
    ];
    let valid = 0;
    for (const parts of cases) {
      const plain = await dryRun(podWith('plain', ...parts)).catch(() => undefined);
      if (!plain) continue;
      valid++;
      const { spec } = await dryRun(podWith('defaults', ...parts));
      const effective = (each) => ({ ...each.securityContext, ...each.containers[0].securityContext });
      expect(effective(spec)).toMatchObject(effective(plain.spec));
      expect(spec.containers[0].resources).toMatchObject(plain.spec.containers[0].resources);
      const startsAsRoot = (each) => effective(each).runAsUser === 0 && !effective(each).runAsNonRoot;
      expect(startsAsRoot(spec)).toBe(startsAsRoot(plain.spec));
    }
    expect(valid).toBeGreaterThan(60);
  });
});

describe('resolveDigests', () => {
  const at = (name) => `${registry.host}/${name}`;
  const pinned = (name, version = 1) => `${at(name)}@${digestOf(manifestOf(name, version))}`;
  const imageIn = ({ spec }) => spec.containers[0].image;

  test("pins a Deployment's Pods with their service account's Secret, which no log shows", async () => {
    const workload = deployment('web', 'images', { image: at('token/web:1') });
    workload.spec.template.spec.serviceAccountName = 'ci';
    await client.create(workload);
    const images = async () => (await client.list(Pod, { namespace: 'images', labels: { app: 'web' } })).map(imageIn);
    await expect.poll(images, { timeout: 30_000 }).toEqual([pinned('token/web:1')]);
    await expect(dryRun(podWith('images', { image: at('token/web:1') }))).rejects.toThrow('needs other credentials');
    expect(deployed.lines.join()).not.toMatch(new RegExp(`hunter2|${btoa('ci:hunter2-pull')}`));
  });

  test('asks ECR, and tells the requester why that failed', async () => {
    const image = `${ecrHost}/web:1`;
    expect(imageIn(await dryRun(podWith('images', { image })))).toBe(`${image}@${digestOf('web:1')}`);
    await expect(dryRun(podWith('images', { image: `${ecrHost}/web:forbidden` }))).rejects.toThrow(
      'with AccessDeniedException',
    );
  });

  test('changes the image of a running Pod only when its tag changes', async () => {
    const created = await client.create(podWith('images', { image: at('open/web:1') }));
    const setImage = (image) =>
      client.patch(Pod, created.metadata, [{ op: 'replace', path: '/spec/containers/0/image', value: image }]);
    registry.version = 2;
    expect(imageIn(await client.patch(Pod, created.metadata, { metadata: { labels: { a: 'b' } } }))).toBe(
      pinned('open/web:1'),
    );
    expect(imageIn(await setImage(at('open/web:1')))).toBe(pinned('open/web:1'));
    const debugged = await addEphemeral(created, at('open/web:1'));
    expect([imageIn(debugged), debugged.spec.ephemeralContainers[0].image]).toEqual([
      pinned('open/web:1'),
      pinned('open/web:1', 2),
    ]);
    expect(imageIn(await setImage(at('open/web:2')))).toBe(pinned('open/web:2', 2));
  });
});
