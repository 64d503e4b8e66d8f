import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { Event, Lease, Service } from '../../lib/kube/kinds.ts';
import { Application } from '../../lib/status/application.ts';
import { applicationCrd } from '../../lib/status/application-crd.ts';
import { kubectl, podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, crd, createNamespace } from '../support/objects.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { deployStack } from '../support/stack.ts';
import {
  application,
  condition,
  createAll,
  discovered,
  installCrd,
  of,
  report,
  rolledOut,
  service,
  web,
} from './objects.ts';

const cluster = useCluster();
const create = (...objects) => createAll(cluster.client, objects);

describe('the status function, with the permissions that it is given', () => {
  const ns = 'shop';
  const project = writeProject({
    'crds/databases.yaml': crd('Database'),
    'hooks/health.ts': `import { health } from 'podless';
      import { ConfigMap, Ingress } from 'podless/kinds';
      export const served = health(Ingress, { reads: [ConfigMap] }, async (ingress, { kube }) =>
        (await kube.get(ConfigMap, ingress.metadata)) && { status: 'Normal', reason: 'configured' });`,
  });
  const stored = async (name) => (await cluster.client.get(Application, { name, namespace: ns })).status;
  const custom = (apiVersion, kind, name) => ({
    apiVersion,
    kind,
    metadata: { name, namespace: ns, ...of(name) },
    status: { conditions: [condition('Ready', 'True')] },
  });
  let proxy;
  let deployed;

  async function redeploy(status) {
    writeFiles(project, { 'podless.yaml': { name: 'test', status } });
    await deployed.redeploy();
    proxy.reset();
  }

  beforeAll(async () => {
    proxy = await startProxy(cluster);
    deployed = await deployStack(project, proxy, ['reconcile', 'status']);
    await deployed.invoke('reconcile');
    await createNamespace(cluster.client, ns);
    await Promise.all([applicationCrd, crd('Database')].map((one) => discovered(cluster.client, one)));
    return () => Promise.all([deployed.stop(), proxy.stop()]);
  });

  test('lets kubectl wait for an Application, and then writes nothing', async () => {
    const metadata = { name: 'front', namespace: ns, ...of('front') };
    const [made] = await create(
      web('front', ns, of('front'), 1),
      application('front', ns, [
        'Deployment.apps',
        'Service',
        'Ingress.networking.k8s.io',
        'ConfigMap',
        'Database.example.com',
      ]),
      service('front', ns, of('front')),
      custom('example.com/v1', 'Database', 'front'),
      { apiVersion: 'v1', kind: 'ConfigMap', metadata },
      {
        apiVersion: 'networking.k8s.io/v1',
        kind: 'Ingress',
        metadata,
        spec: { defaultBackend: { service: { name: 'front', port: { number: 80 } } } },
      },
    );
    const wait = (timeout) =>
      kubectl(cluster, ['wait', '-n', ns, 'application/front', '--for=condition=Ready', `--timeout=${timeout}`]);
    await deployed.invoke('status');
    expect((await stored('front')).componentsReady).toBe('4/5');
    expect((await wait('0s')).code).toBe(1);

    await report(cluster.client, made, rolledOut(3));
    await deployed.invoke('status');
    expect((await wait('30s')).code).toBe(0);
    expect((await kubectl(cluster, ['get', 'app', '-n', ns])).stdout).toMatch(
      /NAME +STATUS +READY.*\nfront +Normal +5\/5/,
    );
    expect((await cluster.client.list(Event, { namespace: ns })).map(({ message }) => message)).toContain(
      'In Progress → Normal: all components are healthy',
    );
    proxy.reset();
    await deployed.invoke('status');
    expect(proxy.writes()).toEqual([]);
  });

  test('reads components before the Applications arrive, and again if one of those has changed', async () => {
    const listsOf = (plural) => proxy.requests.filter(({ url }) => url.includes(`/${plural}?`)).length;
    async function runWithLateApplications() {
      proxy.reset();
      proxy.fault = async ({ url }) => {
        while (url.includes('/applications?') && listsOf('services') === 0) await sleep(10);
      };
      await deployed.invoke('status');
      return [(await stored('front')).componentsReady, listsOf('services')];
    }
    const select = (app) =>
      cluster.client.patch(
        Application,
        { name: 'front', namespace: ns },
        { spec: { selector: { matchLabels: { app } } } },
      );
    expect(await runWithLateApplications()).toEqual(['5/5', 1]);
    await select('other');
    expect(await runWithLateApplications()).toEqual(['0/0', 2]);
    await select('front');
    expect(await runWithLateApplications()).toEqual(['5/5', 2]);
    expect(await runWithLateApplications()).toEqual(['5/5', 1]);
    proxy.reset();
  });

  test('creates and removes Applications', async () => {
    const [made] = await create(web('auto', ns, { labels: { app: 'auto', 'kappnav.app.auto-create': 'true' } }));
    await deployed.invoke('status');
    expect((await stored('auto')).componentsReady).toBe('1/1');
    await cluster.client.delete(made, made.metadata);
    await deployed.invoke('status');
    expect(await cluster.client.get(Application, made.metadata)).toBeUndefined();
  });

  test('says what to do about Secrets and newer groups, and counts them once that is done', async () => {
    await installCrd(cluster.client, crd('Queue', { group: 'later.example' }));
    await create(
      application('keys', ns, ['Secret', 'Service', 'Role.rbac.authorization.k8s.io']),
      service('keys', ns, of('keys')),
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'keys', namespace: ns, ...of('keys') } },
      {
        apiVersion: 'rbac.authorization.k8s.io/v1',
        kind: 'Role',
        metadata: { name: 'keys', namespace: ns, ...of('keys') },
      },
      application('queue', ns, ['Queue.later.example']),
      custom('later.example/v1', 'Queue', 'queue'),
    );
    const mayListSecrets = async (namespace) =>
      (
        await kubectl(cluster, [
          'auth',
          'can-i',
          'list',
          'secrets',
          '-n',
          namespace,
          '--as=system:serviceaccount:podless-test:status',
        ])
      ).stdout.trim();
    proxy.reset();
    await deployed.invoke('status');
    expect(await mayListSecrets(ns)).toBe('no');
    expect(proxy.requests.filter(({ url }) => url.includes('/secrets'))).toEqual([]);
    expect(await stored('keys')).toMatchObject({
      componentsReady: '2/2',
      conditions: [{ status: 'True', message: expect.stringContaining('Secrets are not counted: set status.secrets') }],
    });
    expect((await stored('queue')).conditions).toMatchObject([
      {
        status: 'Unknown',
        message: expect.stringContaining('forbidden to list Queue.later.example: run "podless install"'),
      },
    ]);

    await redeploy({ secrets: true, namespaces: [ns] });
    await deployed.invoke('status');
    expect([await stored('keys'), await stored('queue')]).toMatchObject([
      { componentsReady: '3/3' },
      { componentsReady: '1/1' },
    ]);
    expect([await mayListSecrets(ns), await mayListSecrets('kube-system')]).toEqual(['yes', 'no']);
  });

  test('annotates components on request', async () => {
    await redeploy({ annotateComponents: true });
    await deployed.invoke('status');
    expect((await cluster.client.get(Service, { name: 'front', namespace: ns })).metadata.annotations).toMatchObject({
      'kappnav.status.value': 'Normal',
    });
    proxy.reset();
    await deployed.invoke('status');
    expect(proxy.writes()).toEqual([]);
  });

  test('shows the revision and the health of what is applied, with no Application to write', async () => {
    const target = { name: 'manifests', namespace: 'podless-test' };
    const shown = async () => {
      await deployed.invoke('status');
      const { spec, status } = await cluster.client.get(Application, target);
      const components = status.components.map(({ kind, name, status }) => `${kind} ${name}: ${status}`);
      return { version: spec.descriptor.version, ...status.conditions[0], components };
    };
    const { status: _status, ...api } = web('api', 'applied', {});
    const objects = [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'applied' } },
      { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'key', namespace: 'applied' } },
      api,
      service('api', 'applied', {}),
    ];
    async function apply(...more) {
      writeFiles(project, { 'manifests/all.yaml': [...objects, ...more] });
      await redeploy({ namespaces: [ns], annotateComponents: true });
      await deployed.invoke('reconcile');
    }
    await apply();
    await report(cluster.client, api, rolledOut(3));
    // The label alone does not make a component.
    await create(service('stranger', 'applied', { labels: { 'podless.dev/applied-by': 'test' } }));
    const healthy = await shown();
    expect(healthy).toMatchObject({
      status: 'True',
      message: `all components are healthy; revision ${healthy.version}`,
      components: [
        'Namespace applied: Normal',
        'Service api: Normal',
        'CustomResourceDefinition databases.example.com: Normal',
        'Deployment api: Normal',
      ],
    });
    expect((await cluster.client.get(Service, api.metadata)).metadata.annotations).toBeUndefined();
    proxy.reset();
    await deployed.invoke('status');
    expect(proxy.writes()).toEqual([]);

    proxy.inject(({ url }) => url.includes('/configmaps/inventory'), { code: 403 });
    expect(await shown()).toMatchObject({
      status: 'Unknown',
      message: expect.stringContaining('run "podless install"'),
    });

    const reconcile = { name: 'reconcile', namespace: 'podless-test' };
    const markFailure = (text) =>
      cluster.client.patch(Lease, reconcile, { metadata: { annotations: { 'podless.dev/last-failure': text } } });
    const [pause] = await create(configMap('pause', 'podless-test', { apply: 'true' }));
    await markFailure('could not reach the cluster');
    expect(await shown()).toMatchObject({
      reason: 'Problem',
      message: expect.stringMatching(/^the last run of reconcile failed.*applying is paused/),
    });
    await Promise.all([markFailure(null), cluster.client.delete(pause, pause.metadata)]);

    const markSuccess = (at) =>
      cluster.client.patch(Lease, reconcile, { metadata: { annotations: { 'podless.dev/last-success': at } } });
    await markSuccess('2020-01-01T00:00:00.000Z');
    expect((await shown()).message).toContain('reconcile last succeeded at 2020-01-01');
    await markSuccess(new Date().toISOString());

    await cluster.client.delete(Service, api.metadata);
    expect((await shown()).components[0]).toBe('Service api: Pending');
    await cluster.client.delete(Application, target);
    const printed = await podless(['status', '--project', project, '--kubeconfig', cluster.kubeconfig]);
    expect(printed.stdout).toContain(`podless-test/manifests  Pending  3/4 ready: Service applied/api: it is missing`);

    await apply({ ...service('bad', 'applied', {}), spec: { ports: [{ port: -1 }] } }).catch(() => {});
    const failed = await shown();
    expect(failed).toMatchObject({ reason: 'Problem', message: expect.stringContaining('bad') });
    expect(failed.version).not.toBe(healthy.version);
  });
});
