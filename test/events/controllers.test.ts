// Packaged operators in a cluster whose garbage collector and namespace controller run.
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ConfigMap, Event, Namespace, ResourceQuota, Role, RoleBinding } from '../../lib/kube/kinds.ts';
import { uninstall } from '../../lib/operations/uninstall.ts';
import { kubectl } from '../support/cli.ts';
import { configMap, createNamespace, uniqueName } from '../support/objects.ts';
import { root, writeProject } from '../support/project.ts';
import { testRun } from '../support/run.ts';
import { deployStack } from '../support/stack.ts';
import { useProxiedCluster } from './operator.ts';

const cluster = useProxiedCluster({ controllers: true });
const good = { default: { failures: [] } };

async function deploy(hooks, functions, settings = {}) {
  const files = { 'podless.yaml': { name: uniqueName('shop'), ...settings }, 'hooks/a.ts': hooks };
  const app = await deployStack(writeProject(files), cluster.proxy, functions);
  onTestFinished(app.stop);
  return app;
}

async function holding(namespace, listen) {
  const name = uniqueName('shop');
  const hooks = `import { watch } from 'podless'; import { ConfigMap } from 'podless/kinds';
    export const held = watch(ConfigMap, { namespaces: ['${namespace}'], labels: { held: 'yes' }, finalizer: true }, () => {});`;
  return { name, app: await deploy(hooks, ['events'], { name, events: { listen } }) };
}

test.each([false, true])(
  'a namespace in `namespaces` can be deleted with finalizers in it (listening: %s)',
  async (listen) => {
    const { client } = cluster;
    const [doomed, emptied] = [await createNamespace(client), await createNamespace(client)];
    const app = await deploy(
      `import { watch } from 'podless'; import { ConfigMap } from 'podless/kinds';
    const options = { namespaces: ['${doomed}', '${emptied}'], names: ['a'], finalizer: true };
    export const held = watch(ConfigMap, options, async ({ type, log }) => {
      if (type === 'Deleted') await new Promise((resolve) => setTimeout(resolve, 2000)).then(() => log.info('cleaned up'));
    });`,
      ['events'],
      { events: { listen } },
    );
    const run = async () => listen || expect(await app.invoke('events')).toEqual(good);
    if (listen) app.invoke('events').catch(() => {});
    const finalizersOf = async (kind, namespace) =>
      (await client.list(kind, { namespace })).flatMap(({ metadata }) => metadata.finalizers ?? []);
    for (const namespace of [doomed, emptied]) await client.create(configMap('a', namespace));
    await run();
    for (const namespace of [doomed, emptied])
      await expect.poll(() => finalizersOf(ConfigMap, namespace)).toHaveLength(1);

    await client.delete(Namespace, { name: doomed });
    await client.delete(ConfigMap, { name: 'a', namespace: emptied });
    const isTerminating = async (kind) =>
      (await client.list(kind, { namespace: doomed })).every(({ metadata }) => metadata.deletionTimestamp);
    for (const kind of [Role, RoleBinding, ConfigMap]) await expect.poll(() => isTerminating(kind)).toBe(true);
    await run();
    await expect.poll(() => client.get(Namespace, { name: doomed })).toBeUndefined();
    expect(app.lines.filter((line) => line.includes('cleaned up'))).toHaveLength(2);
    for (const kind of [Role, RoleBinding]) await expect.poll(() => finalizersOf(kind, emptied)).toEqual([]);
  },
);

test('a namespace that the hook is done with fails no run while something else holds it', async () => {
  const { client } = cluster;
  const namespace = await createNamespace(client);
  const { app } = await holding(namespace, false);
  await client.create(configMap('slow', namespace, {}, { finalizers: ['example.com/other'] }));
  await client.delete(Namespace, { name: namespace });
  await expect.poll(() => client.list(RoleBinding, { namespace })).toEqual([]);
  expect(await app.invoke('events')).toEqual(good);
});

test('an uninstall leaves no finalizer, even while a run listens', async () => {
  const { client } = cluster;
  const namespace = await createNamespace(client);
  const { app, name } = await holding(namespace, true);
  for (const index of Array(20).keys())
    await client.create(configMap(`n${index}`, namespace, {}, { labels: { held: 'yes' } }));
  const held = async () =>
    (await client.list(ConfigMap, { namespace })).filter(({ metadata }) => metadata.finalizers).length;
  app.invoke('events').catch(() => {});
  await expect.poll(held).toBe(20);
  await uninstall(testRun(client, { name }), []);
  await app.stack.process('events').kill();
  expect([await held(), await client.list(Role, { namespace })]).toEqual([0, []]);
});

test('a kind with two versions keeps its status, takes applies at both, and scales', async () => {
  const { client } = cluster;
  const app = await deploy(
    `import { conditionsSchema, convert, defineKind } from 'podless'; import * as z from 'zod';
    const status = z.object({ ready: z.int().optional(), conditions: conditionsSchema().optional() }).optional();
    const version = (name, field, more) => defineKind({
      apiVersion: 'example.com/' + name, kind: 'Queue', ...more,
      schema: z.object({ spec: z.object({ [field]: z.int() }), status }),
      scale: { specReplicasPath: '.spec.' + field, statusReplicasPath: '.status.ready' },
    });
    export const V1 = version('v1', 'size', { storage: true }), V2 = version('v2', 'capacity');
    export const queueV2 = convert(V1, V2, {
      up: ({ spec }) => ({ spec: { capacity: spec.size } }),
      down: ({ spec }) => ({ spec: { size: spec.capacity } }),
    });`,
    ['reconcile', 'convert'],
  );
  expect(await app.invoke('reconcile')).toEqual(good);
  const [v1, v2] = ['v1', 'v2'].map((version) => ({ apiVersion: `example.com/${version}`, kind: 'Queue' }));
  const metadata = { name: 'q', namespace: 'default' };
  await client.apply({ ...v1, metadata, spec: { size: 1 } });
  await client.patch(v1, { ...metadata, subresource: 'status' }, { status: { ready: 1 } });
  await client.patch(v2, metadata, { metadata: { labels: { a: 'b' } } });
  await client.apply({ ...v2, metadata, spec: { capacity: 2 } });
  await client.apply({ ...v1, metadata, spec: { size: 3 } });
  expect(await kubectl(cluster, ['scale', 'queue', 'q', '--replicas=4'])).toMatchObject({ code: 0 });
  expect(await client.get(v1, metadata)).toMatchObject({ spec: { size: 4 }, status: { ready: 1 } });
  await client.delete(v1, metadata);
});

describe('the tenants example', () => {
  const example = join(root, 'examples/tenants');
  const Tenant = { apiVersion: 'example.com/v1', kind: 'Tenant' };

  test('provisions, reports, heals, follows its plan, leaves the namespaces of others alone, and cleans up', async () => {
    const { client, proxy } = cluster;
    const app = await deployStack(example, proxy, ['reconcile', 'events']);
    onTestFinished(app.stop);
    const run = async () => expect(await app.invoke('events')).toEqual(good);
    const ready = async (name) => (await client.get(Tenant, { name })).status.conditions[0];
    const part = { name: 'tenant', namespace: 'tenant-acme' };
    const provisioned = async () => {
      expect((await client.get(ResourceQuota, part)).spec.hard).toEqual({
        'requests.cpu': '4',
        'requests.memory': '8Gi',
      });
      expect((await client.get(RoleBinding, part)).subjects).toMatchObject([
        { kind: 'Group', name: 'acme-developers' },
      ]);
      expect(await ready('acme')).toMatchObject({ type: 'Ready', status: 'True', observedGeneration: 1 });
    };
    await run();
    await app.invoke('reconcile');
    expect(await kubectl(cluster, ['apply', '-f', join(example, 'samples')])).toMatchObject({ code: 0 });
    await run();
    await provisioned();

    await client.delete(RoleBinding, part);
    await client.patch(ResourceQuota, part, { spec: { hard: { 'requests.cpu': '1000' } } });
    await run();
    await provisioned();
    const writesOfARun = async () => {
      proxy.reset();
      await run();
      return proxy.writes();
    };
    await expect.poll(writesOfARun).toEqual([]);

    await client.patch(Tenant, { name: 'acme' }, { spec: { plan: 'large', admins: ['others'] } });
    await run();
    expect((await client.get(ResourceQuota, part)).spec.hard).toEqual({ pods: '0' });
    expect((await client.get(RoleBinding, part)).subjects).toMatchObject([{ name: 'others' }]);
    expect(await ready('acme')).toMatchObject({ status: 'False', reason: 'PlanNotFound', observedGeneration: 2 });
    expect(await client.list(Event, { fields: { reason: 'PlanNotFound' } })).toMatchObject([
      { type: 'Warning', involvedObject: { kind: 'Tenant', name: 'acme' } },
    ]);
    await client.create(configMap('large', 'plans', { 'requests.cpu': '64' }));
    await run();
    expect((await client.get(ResourceQuota, part)).spec.hard).toEqual({ 'requests.cpu': '64' });
    expect(await ready('acme')).toMatchObject({ status: 'True', observedGeneration: 2 });

    await createNamespace(client, 'tenant-taken');
    await client.create({ ...Tenant, metadata: { name: 'taken' }, spec: { admins: ['a'] } });
    await expect(app.invoke('events')).rejects.toThrow(
      'Namespace tenant-taken exists, and does not belong to Tenant taken',
    );
    expect(await ready('taken')).toMatchObject({ status: 'False', reason: 'Failed' });

    for (const name of ['acme', 'taken']) await client.delete(Tenant, { name });
    await expect.poll(() => run().then(() => client.list(Tenant)), { interval: 500 }).toEqual([]);
    expect(await client.get(Namespace, { name: 'tenant-acme' })).toBeUndefined();
    expect((await client.get(Namespace, { name: 'tenant-taken' })).status.phase).toBe('Active');
  });
});
