import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { Deadline } from '../../lib/core/deadline.ts';
import { Deployment, Event, Service } from '../../lib/kube/kinds.ts';
import { Application } from '../../lib/status/application.ts';
import { runStatus, withdrawAll } from '../../lib/status/index.ts';
import { writeEach } from '../../lib/status/store.ts';
import { configMap, crd, createNamespace } from '../support/objects.ts';
import { testRun } from '../support/run.ts';
import { application, condition, of, report, rolledOut, service, web } from './objects.ts';
import {
  cluster,
  create,
  edit,
  get,
  interferingBefore,
  members,
  ns,
  proxy,
  runOnce,
  saying,
  useStatusRuns,
} from './runs.ts';

useStatusRuns([crd('Database')]);

describe('output', () => {
  const eventsOf = async () =>
    (await cluster.client.list(Event, { namespace: ns })).map(({ type, message }) => `${type} ${message}`).sort();

  test('is annotations, a status and an Event for each transition, written only when they change', async () => {
    const [, made] = await create(application('a', ns, ['Deployment.apps']), web('d', ns, of('a'), 1));
    await runOnce();
    const link = `/apis/apps/v1/namespaces/${ns}/deployments/d`;
    const message = `Deployment ${ns}/d: 1/3 available`;
    const first = await get(Application, 'a');
    expect(first.metadata.annotations).toEqual({
      'kappnav.status.value': 'In Progress',
      'kappnav.status.flyover': `0/1 ready: ${message}`,
      'kappnav.status.flyover.nls': `["podless.status.flyover","0/1 ready: ${message}"]`,
      'podless.dev/status-details': `{"format":1,"rank":4,"reasons":{"${link}":"1/3 available"}}`,
    });
    expect(first.status).toMatchObject({
      observedGeneration: 1,
      componentsReady: '0/1',
      components: [{ group: 'apps', kind: 'Deployment', name: 'd', link, status: 'In Progress' }],
      conditions: [{ type: 'Ready', status: 'False', reason: 'InProgress', message }],
    });
    await runOnce();
    expect(proxy.writes()).toEqual([]);

    await report(cluster.client, made, rolledOut(2));
    await runOnce();
    expect((await get(Application, 'a')).metadata.annotations['kappnav.status.flyover']).toContain('2/3 available');
    expect(
      proxy
        .writes()
        .map(({ body }) => body)
        .join(),
    ).not.toMatch(/status\.value|componentsReady/);

    await report(cluster.client, made, { conditions: [condition('Progressing', 'False', 'ProgressDeadlineExceeded')] });
    await runOnce();
    expect(await eventsOf()).toEqual([
      `Normal In Progress: ${message}`,
      expect.stringMatching(/^Warning In Progress → Failed: Deployment/),
    ]);
  });

  test.each(['/applications/a?', '/applications/a/status'])(
    'does not reach an Application that is made anew before %s',
    async (part) => {
      await create(application('a', ns, ['Service']), service('s', ns, of('a')));
      interferingBefore(part, async () => {
        await cluster.client.delete(Application, { name: 'a', namespace: ns });
        await create(application('a', ns, ['Pod']));
      });
      expect((await runOnce()).failures).toEqual([]);
      const { metadata, status } = await get(Application, 'a');
      expect([metadata.annotations, status]).toEqual([undefined, undefined]);
    },
  );

  test.each([undefined, { componentsReady: '0/0' }])(
    "keeps others' edits and conditions, from the status %j",
    async (status) => {
      const [made] = await create({ ...application('a', ns, ['Service']), status }, service('s', ns, of('a')));
      interferingBefore('/applications/a?', async () => {
        await edit(Application, 'a', { metadata: { annotations: { theirs: 'yes' } } });
        await report(cluster.client, made, { conditions: [condition('Audited', 'True')] });
      });
      expect((await runOnce()).failures).toEqual([]);
      await runOnce();
      expect(await get(Application, 'a')).toMatchObject({
        metadata: { annotations: { theirs: 'yes' } },
        status: { conditions: [{ type: 'Ready' }, { type: 'Audited' }] },
      });
    },
  );

  test('an Application that is gone or cannot be written blocks no other, and the next run repairs it', async () => {
    await create(...['gone', 'refused', 'fine'].map((name) => application(name, ns, ['Service'])));
    proxy.fault = async ({ url }) => {
      if (url.includes('/gone?')) await cluster.client.delete(Application, { name: 'gone', namespace: ns });
      return url.includes('/refused/status') ? { code: 403 } : undefined;
    };
    expect((await runOnce()).failures).toEqual([`could not store the status of ${ns}/refused: injected 403`]);
    expect((await get(Application, 'fine')).status.componentsReady).toBe('0/0');
    proxy.reset();
    await runOnce();
    expect(proxy.writes().map(({ url }) => url)).toEqual([expect.stringContaining('/refused/status')]);
  });

  test('what the deadline leaves unwritten fails the run, so that old statuses do not pass for checked', async () => {
    const write = vi.fn(async () => {});
    expect(await writeEach({ ...testRun(cluster.client), deadline: new Deadline(0) }, [1, 2], String, write)).toEqual([
      'out of time; 2 writes are left for the next run',
    ]);
    expect(write).not.toHaveBeenCalled();
  });

  test.each([
    [
      'kappnav-config',
      () =>
        cluster.client
          .apply(configMap('kappnav-config', ns, { 'app-namespaces': 'elsewhere' }))
          .then(() => runOnce({ namespaces: undefined })),
    ],
    ['the settings', () => runOnce({ namespaces: ['elsewhere'] })],
    ['an uninstall', () => withdrawAll(testRun(proxy.client, { name: ns }))],
  ])(
    'an Application that is left out by %s turns Unknown, unless another project checks it',
    async (_title, leaveOut) => {
      await create(application('theirs', ns, ['Service']), service('t', ns, of('theirs')));
      await runStatus(testRun(cluster.client, { name: 'other', status: { namespaces: [ns] } }), {
        hooks: [],
        mode: 'write',
      });
      await create(application('ours', ns, ['Service']), service('o', ns, of('ours')));
      await runOnce();
      await leaveOut();
      expect(await get(Application, 'ours')).toMatchObject({
        metadata: { annotations: { 'kappnav.status.value': 'Unknown' } },
        status: {
          components: [],
          conditions: [{ type: 'Ready', status: 'Unknown', message: expect.stringMatching(/^not checked: /) }],
        },
      });
      expect((await get(Application, 'theirs')).status.conditions).toMatchObject([{ status: 'True' }]);
      proxy.requests = [];
      await leaveOut();
      expect(proxy.writes()).toEqual([]);
      expect((await runOnce()).ours.status).toBe('Normal');
    },
  );

  test('a component that cannot be cleared is reported, and cleared by the next run', async () => {
    await create(application('a', ns, ['Service']), service('s', ns, of('a')));
    await runOnce({ annotateComponents: true });
    proxy.inject(({ method, url }) => method === 'PATCH' && url.includes('/services/s'), { code: 403 });
    expect((await runOnce()).failures).toEqual([expect.stringMatching(/^could not clear .*injected 403/)]);
    expect((await runOnce()).failures).toEqual([]);
    expect((await get(Service, 's')).metadata.annotations).toBeUndefined();
  });

  test('a CRD without the status subresource is named as the cause', async () => {
    await create(application('a', ns, ['Service']));
    proxy.inject(({ url }) => url.includes('/a/status'), { code: 404 });
    expect((await runOnce()).failures).toEqual([
      expect.stringContaining('the Application CRD has no status subresource'),
    ]);
  });

  test('components are annotated only on request, without a loop, and cleared when they leave', async () => {
    await create(
      application('a', ns, ['Deployment.apps', 'Service']),
      web('d', ns, of('a')),
      service('s', ns, of('a')),
      service('stranger', ns, { labels: { 'kappnav.app.auto-create': 'false' } }),
    );
    const annotations = async (kind, name) => (await get(kind, name)).metadata.annotations;
    await runOnce();
    expect(await annotations(Service, 's')).toBeUndefined();

    const on = { annotateComponents: true };
    await runOnce(on);
    expect(await get(Deployment, 'd')).toMatchObject({
      metadata: { generation: 2, annotations: { 'kappnav.status.flyover': '3/3 available' } },
      status: { observedGeneration: 1 },
    });
    expect(await annotations(Service, 'stranger')).toBeUndefined();
    expect((await runOnce(on)).a.status).toBe('Normal');
    expect(proxy.writes()).toEqual([]);

    await edit(Deployment, 'd', { spec: { minReadySeconds: 1 } });
    expect((await runOnce(on)).a).toMatchObject(saying('In Progress', 'latest change'));
    await runOnce(on);
    expect(proxy.writes()).toEqual([]);

    proxy.inject(({ url }) => url.includes('/services?'), { code: 403 });
    await runOnce(on);
    expect(await annotations(Service, 's')).toMatchObject({ 'kappnav.status.value': 'Normal' });
    await edit(Service, 's', { metadata: { labels: null } });
    await runOnce(on);
    expect(await annotations(Service, 's')).toBeUndefined();
    await runOnce();
    expect(await annotations(Deployment, 'd')).toBeUndefined();
  });

  test("RBAC objects and a Deployment's ReplicaSets are never annotated", async () => {
    const [owner] = await create(web('d', ns, {}));
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'd', uid: owner.metadata.uid }];
    const replicaSet = (name, more = {}) => ({
      ...web(name, ns, of('a', more)),
      kind: 'ReplicaSet',
      status: undefined,
    });
    const made = await create(
      replicaSet('alone'),
      replicaSet('owned', { ownerReferences }),
      { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role', metadata: { name: 'r', namespace: ns, ...of('a') } },
      application('a', ns, ['ReplicaSet.apps', 'Role.rbac.authorization.k8s.io']),
    );
    expect((await runOnce({ annotateComponents: true })).a.components).toHaveLength(3);
    const live = await Promise.all(made.slice(0, 3).map((object) => get(object, object.metadata.name)));
    expect(live.map(({ metadata }) => Boolean(metadata.annotations))).toEqual([true, false, false]);
  });

  test('the first format of the record of annotated components can be read', async () => {
    await create(service('s', ns, { annotations: { 'kappnav.status.value': 'Normal' } }));
    const stored = configMap('status', await createNamespace(cluster.client, `podless-${ns}`), {
      format: '1',
      generation: '1',
      digest: '',
      shards: '',
    });
    const { uid } = (await get(Service, 's')).metadata;
    const json = `{"annotated":[{"link":"/api/v1/namespaces/${ns}/services/s","uid":"${uid}"}]}`;
    await create({ ...stored, binaryData: { 'json.gz': gzipSync(json).toString('base64') } });
    expect((await runOnce()).failures).toEqual([]);
    expect((await get(Service, 's')).metadata.annotations).toBeUndefined();
  });
});

describe('auto-create', () => {
  const asking = (name, labels = {}, tuning = {}) =>
    web(name, ns, {
      labels: { app: name, 'kappnav.app.auto-create': 'true', ...labels },
      annotations: Object.fromEntries(
        Object.entries(tuning).map(([key, value]) => [`kappnav.app.auto-create.${key}`, value]),
      ),
    });
  const names = async () =>
    (await cluster.client.list(Application, { namespace: ns })).map(({ metadata }) => metadata.name);

  test('creates, checks and updates an Application as its workload asks', async () => {
    const tuning = {
      name: 'Store',
      version: '2.1.0',
      label: 'tier',
      'labels-values': 'web, db',
      kinds: 'Deployment, Database.example.com',
    };
    await create(
      asking('plain'),
      asking('tuned', { tier: 'web' }, tuning),
      asking('unwilling', { 'kappnav.app.auto-create': 'false' }),
    );
    expect((await runOnce()).applications).toMatchObject([
      { name: 'plain', status: 'Normal' },
      { name: 'store', status: 'Normal' },
    ]);
    expect((await get(Application, 'plain')).metadata.labels).toEqual({
      'kappnav.app.auto-created': 'true',
      'podless.dev/auto-created-by': ns,
    });
    expect((await get(Application, 'store')).spec).toEqual({
      descriptor: { version: '2.1.0' },
      componentKinds: [
        { group: 'apps', kind: 'Deployment' },
        { group: 'example.com', kind: 'Database' },
      ],
      selector: { matchExpressions: [{ key: 'tier', operator: 'In', values: ['db', 'web'] }] },
    });
    await runOnce();
    expect(proxy.writes()).toEqual([]);
    await edit(Deployment, 'tuned', { metadata: { annotations: { 'kappnav.app.auto-create.labels-values': 'web' } } });
    await runOnce();
    expect((await get(Application, 'store')).spec.selector).toEqual({ matchLabels: { tier: 'web' } });
  });

  test('goes by part-of only on request', async () => {
    const labels = { 'app.kubernetes.io/part-of': 'My_Shop' };
    await create(web('a', ns, { labels }), web('b', ns, { labels }));
    expect((await runOnce()).applications).toEqual([]);
    expect(members((await runOnce({ partOf: true }))['my-shop'])).toEqual(['Deployment a', 'Deployment b']);
  });

  test('removes only its own, and none after a failed list', async () => {
    const theirs = application('theirs', ns, ['Pod'], { labels: { 'kappnav.app.auto-created': 'true' } });
    await create(theirs, asking('theirs'), asking('ours'));
    await runOnce();
    expect((await get(Application, 'theirs')).spec).toEqual(theirs.spec);
    for (const name of ['theirs', 'ours']) await cluster.client.delete(Deployment, { name, namespace: ns });
    proxy.inject(({ url }) => url.includes('/statefulsets?'), { code: 403 });
    expect((await runOnce()).failures).toEqual([expect.stringContaining('auto-create')]);
    expect(await names()).toEqual(['ours', 'theirs']);
    await runOnce({}, { mode: 'read' });
    expect(proxy.writes()).toEqual([]);
    await runOnce();
    expect(await names()).toEqual(['theirs']);
  });

  test.each([
    ['deletes', () => cluster.client.delete(Deployment, { name: 'a', namespace: ns })],
    ['updates', () => edit(Deployment, 'a', { metadata: { annotations: { 'kappnav.app.auto-create.version': '2' } } })],
  ])('never %s an Application that someone adopts after the list', async (_title, changeWorkload) => {
    await create(asking('a'));
    await runOnce();
    const { spec } = await get(Application, 'a');
    await changeWorkload();
    interferingBefore('/applications/a', () =>
      edit(Application, 'a', { metadata: { labels: { 'podless.dev/auto-created-by': null } } }),
    );
    expect((await runOnce()).failures).toEqual([]);
    const adopted = await get(Application, 'a');
    expect([adopted.spec, adopted.metadata.labels]).toEqual([spec, { 'kappnav.app.auto-created': 'true' }]);
  });

  test('a namespace that is being deleted is no failure', async () => {
    await create(asking('late'));
    await cluster.client.delete({ apiVersion: 'v1', kind: 'Namespace' }, { name: ns });
    expect((await runOnce()).failures).toEqual([]);
  });
});
