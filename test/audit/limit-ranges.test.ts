import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { createNamespace, deployment, pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { deployStack } from '../support/stack.ts';

const api = useCluster();
const project = writeProject({
  'podless.yaml': { name: 'test' },
  'hooks/all.ts': `import { validate, warn } from 'podless'; import { Pod } from 'podless/kinds';
    export const shows = validate(Pod, ({ object }) => {
      const { limits, requests } = object.spec.containers[0].resources ?? {};
      return warn(\`\${limits?.memory} \${requests?.memory} \${limits?.cpu} \${requests?.cpu}\`);
    });`,
});
const command = (...args) => podless(['audit', '--project', project, '--kubeconfig', proxy.kubeconfig, ...args]);
const listsRanges = ({ url }) => url.includes('/limitranges');
const own = { resources: { limits: { cpu: '2' } } };
let [proxy, stack] = [];

beforeAll(async () => {
  proxy = await startProxy(api);
  for (const namespace of ['limited', 'free']) await createNamespace(api.client, namespace);
  await api.client.create({
    apiVersion: 'v1',
    kind: 'LimitRange',
    metadata: { name: 'defaults', namespace: 'limited' },
    spec: { limits: [{ type: 'Container', default: { memory: '1Gi', cpu: '1' }, defaultRequest: { memory: '64Mi' } }] },
  });
  for (const namespace of ['limited', 'free']) {
    await api.client.create(deployment('web', namespace, own));
    await api.client.create(pod('bare', namespace, own));
  }
  stack = await deployStack(project, proxy, ['validate', 'reconcile', 'audit']);
  await stack.invoke('reconcile');
  proxy.reset();
});
afterEach(() => proxy.reset());
afterAll(() => Promise.all([stack?.stop(), proxy?.stop()]));

async function resourcesSeen(...args) {
  const { findings } = JSON.parse((await command('--json', ...args)).stdout);
  return findings.map(({ kind, namespace, message }) => `${kind} ${namespace} ${message.split(': ').at(-1)}`);
}

test('the function, with its own permissions, gives a template the resources that the API server gave a Pod', async () => {
  expect(await stack.invoke('audit')).toEqual({ default: { failures: [] } });
  expect(proxy.requests.filter(({ url }) => url.startsWith('/api/v1/limitranges'))).toHaveLength(1);
  expect(await resourcesSeen('--last')).toEqual([
    'Deployment free undefined undefined 2 2',
    'Deployment limited 1Gi 64Mi 2 2',
    'Pod free undefined undefined 2 2',
    'Pod limited 1Gi 64Mi 2 2',
  ]);
});

test("an audit of one namespace reads only that namespace's LimitRanges", async () => {
  expect(await resourcesSeen('-n', 'limited')).toEqual(['Deployment limited 1Gi 64Mi 2 2', 'Pod limited 1Gi 64Mi 2 2']);
  expect(proxy.requests.filter((seen) => listsRanges(seen) && !seen.url.includes('/namespaces/limited/'))).toEqual([]);
});

test.each([403, 410])('after a %i for the LimitRanges, no template is judged, and the run fails', async (code) => {
  proxy.fault = (seen) => (listsRanges(seen) ? { code } : undefined);
  await expect(stack.invoke('audit')).rejects.toThrow(
    `apps/v1/deployments could not be audited: the LimitRanges, which complete a Pod template, could not be read: injected ${code}`,
  );
  expect(await resourcesSeen('--last')).toEqual(['Pod free undefined undefined 2 2', 'Pod limited 1Gi 64Mi 2 2']);
  expect((await command()).code).toBe(1);
});
