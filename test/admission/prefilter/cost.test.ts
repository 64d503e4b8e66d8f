// A condition that passes the API server's cost limit refuses the write. The costliest object is a compliant one, which
// ends no loop early, with its lists and texts as long as the condition's own size tests allow.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { ProjectPrefilters } from '../../../lib/build/prefilters.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { useCluster } from '../../support/cluster.ts';
import { configMap, deployment } from '../../support/objects.ts';
import { writeProject } from '../../support/project.ts';
import { pod } from './corpus/cases.ts';

const cluster = useCluster();
let server;
let registered = 0;

beforeAll(async () => {
  // It refuses everything, in the name of the webhook, so that objects need not be valid.
  server = createServer(cluster.certificate, async (incoming, response) => {
    const { apiVersion, kind, request } = await json(incoming);
    response.end(JSON.stringify({ apiVersion, kind, response: { uid: request.uid, allowed: false } }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
});
afterAll(() => {
  server?.close();
  server?.closeAllConnections();
});

/** Returns a function that says whether the condition `calls` or `skips` for an object, or else gives the error. */
async function register(expression) {
  const id = ++registered;
  const webhook = (name, matchConditions) => ({
    name: `${name}.${id}.example`,
    clientConfig: { url: `https://127.0.0.1:${server.address().port}/`, caBundle: btoa(cluster.certificate.cert) },
    rules: [
      {
        apiGroups: ['', 'apps'],
        apiVersions: ['v1'],
        resources: ['pods', 'deployments', 'configmaps'],
        operations: ['CREATE'],
      },
    ],
    matchConditions,
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    timeoutSeconds: 30,
  });
  await cluster.client.apply({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'MutatingWebhookConfiguration',
    metadata: { name: 'cost' },
    webhooks: [webhook('calls', [{ name: 'prefilter', expression }]), webhook('skips')],
  });
  const answered = new RegExp(`"(calls|skips)\\.${id}\\.example" denied`);
  const outcomeOf = (object) =>
    cluster.client
      .with({ dryRun: true })
      .create({ ...object, metadata: { ...object.metadata, namespace: 'default' } })
      .then(
        () => 'admitted',
        ({ message }) => answered.exec(message)?.[1] ?? message.slice(-200),
      );
  await vi.waitFor(
    async () => expect(await outcomeOf(configMap('a'))).toMatch(/^(calls|skips)$|resulted in error/),
    60_000,
  );
  return outcomeOf;
}

async function conditionOf(directory, target) {
  const project = await loadProject(directory);
  const webhooks = (await ProjectPrefilters.load(project)).webhooks(project.settings);
  return webhooks.findLast(({ group }) => group.server.target === target).condition;
}

/** The limit that a condition prints for a field or a variable, or `unlimited` if it has none. */
const limitsOf =
  (condition) =>
  (name, unlimited = 1) => {
    const limits = [...condition.matchAll(new RegExp(`(\\d+) < size\\([^|&]*?\\b${name}(\\.orValue|\\))`, 'g'))];
    // A comparison with 0 or 1 is the hook's own.
    const sizes = limits.map(([, limit]) => Number(limit)).filter((size) => size > 1);
    return sizes.length > 0 ? Math.min(...sizes) : unlimited;
  };

const times = (length, make) => Array.from({ length }, (_, index) => make(index));

function largestPod(limit) {
  const [app] = pod.spec.containers;
  const digest = app.image.slice(app.image.indexOf('@'));
  const container = {
    ...app,
    image: `${'registry.example/'.padEnd(limit('image') - digest.length - 2, 'a')}:1${digest}`,
    env: times(limit('env'), (index) => ({ name: index ? 'A'.repeat(limit('name')) : 'TZ', value: 'a' })),
    ports: times(limit('ports'), () => ({ containerPort: 80 })),
    volumeMounts: times(limit('volumeMounts'), () => ({ name: 'tmp', mountPath: '/tmp' })),
    securityContext: {
      ...app.securityContext,
      capabilities: {
        add: times(limit('add'), () => 'NET_BIND_SERVICE'),
        drop: times(limit('drop'), (index) => (index === limit('drop') - 1 ? 'ALL' : 'A'.repeat(limit('item2', 64)))),
      },
    },
  };
  const lists = ['containers', 'initContainers', 'ephemeralContainers'].map((list) => [
    list,
    times(limit(list), () => container),
  ]);
  const annotations = times(limit('annotations'), (index) => [
    `container.apparmor.security.beta.kubernetes.io/${index}`.padEnd(limit('key') / 4, 'a'),
    'localhost/'.padEnd(limit('annotations\\[\\?key\\]'), 'a'),
  ]);
  const spec = {
    ...pod.spec,
    ...Object.fromEntries(lists),
    securityContext: {
      ...pod.spec.securityContext,
      sysctls: times(limit('sysctls'), () => ({ name: 'net.ipv4.tcp_wmem', value: '1' })),
    },
    volumes: times(limit('volumes'), (index) => ({ name: `v${index}`, secret: { secretName: 'a' } })),
    imagePullSecrets: times(limit('imagePullSecrets'), () => ({ name: 'a' })),
  };
  return { ...pod, metadata: { ...pod.metadata, annotations: Object.fromEntries(annotations) }, spec };
}

const asDeployment = ({ metadata, spec }) => {
  const workload = deployment('web');
  return { ...workload, spec: { ...workload.spec, template: { metadata, spec } } };
};

/** One policy of the corpus puts added capabilities in a Set, and is called if one occurs twice. */
const withoutAdded = (object) =>
  JSON.parse(JSON.stringify(object, (key, value) => (key === 'add' ? undefined : value)));

const standards = writeProject({
  'hooks/pss.ts': `import { podSecurity } from 'podless/policies'; export const pss = podSecurity({ level: 'restricted' });`,
});

test.each([
  ['podSecurity, on a Pod', standards, 'v1 Pod', (object) => object],
  ['podSecurity, on a template', standards, 'templates', asDeployment],
  ["the corpus's Pod validators, merged", join(import.meta.dirname, 'corpus'), 'v1 Pod', withoutAdded],
])('%s: an object at every limit is skipped, and one past a limit is sent', async (_, directory, target, wrap) => {
  const condition = await conditionOf(directory, target);
  const limit = limitsOf(condition);
  const outcomeOf = await register(condition);
  expect(await outcomeOf(wrap(largestPod(limit)))).toBe('skips');
  for (const field of ['containers', 'drop']) {
    const past = (name, unlimited) => limit(name, unlimited) + Number(name === field);
    expect(await outcomeOf(wrap(largestPod(past))), field).toBe('calls');
  }
});

// The API server charges some functions by the byte, and `size` counts characters.
test.each([
  "text.indexOf('#N') >= 0",
  "text.lastIndexOf('#N') !== -1",
  "text.includes('#N')",
  "text.split('#N').length > 1",
  "text.replaceAll('#N', 'longer').endsWith('!')",
  '/#N[a-z]+\\d/.test(text)',
])('%s stays affordable on text of wide characters', async (code) => {
  const tests = times(40, (index) => code.replace('N', index)).join(' || ');
  const project = writeProject({
    'hooks/a.ts': `import { deny, validate } from 'podless'; import { ConfigMap } from 'podless/kinds';
      export const a = validate(ConfigMap, ({ object }) => { const text = object.data?.text ?? ''; if (${tests}) return deny('no'); });`,
  });
  const condition = await conditionOf(project, 'v1 ConfigMap');
  const outcomeOf = await register(condition);
  const length = limitsOf(condition)('text');
  expect(length).toBeGreaterThan(1000);
  for (const character of ['a', '語', '😀']) {
    expect(await outcomeOf(configMap('a', 'default', { text: character.repeat(length) })), character).toMatch(
      /^(calls|skips)$/,
    );
  }
});
