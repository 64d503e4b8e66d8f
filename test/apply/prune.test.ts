import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { ConfigMap } from '../../lib/kube/kinds.ts';
import { configMap, crd, deployment, uniqueName } from '../support/objects.ts';
import {
  annotated,
  claim,
  instance,
  job,
  manyConfigMaps,
  namespace,
  newProject,
  patchAs,
  read,
  secret,
  service,
  useProxiedCluster,
  writtenNames,
} from './support.ts';

const both = useProxiedCluster();
const { cluster } = both;
const exists = async (object) => {
  const live = await read(cluster, object);
  return Boolean(live && !live.metadata.deletionTimestamp);
};
const isDelete = ({ method }) => method === 'DELETE';

describe('pruning', () => {
  async function projectWith(settings = {}) {
    const project = await newProject(both, settings);
    const [stays, goes] = [configMap('stays', project.ns), configMap('goes', project.ns)];
    await project.apply([stays, goes]);
    return { ...project, stays, goes };
  }

  it('deletes what left the manifests, and nothing of another project', async () => {
    const { ns, apply, stays, goes } = await projectWith();
    const theirs = configMap('theirs', ns);
    await (await newProject(both)).apply([theirs]);
    expect((await apply([stays], { dryRun: true })).lines).toEqual(['deleted ConfigMap goes']);
    expect((await apply([stays], { prune: false })).lines).toEqual([]);
    expect(await exists(goes)).toBe(true);
    expect((await apply([stays])).lines).toEqual(['deleted ConfigMap goes']);
    expect([await exists(goes), await exists(theirs)]).toEqual([false, true]);
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });

  it('deletes nothing when the UID is wrong, even at the last moment', async () => {
    const { apply, stays, goes } = await projectWith();
    const { labels } = (await read(cluster, goes)).metadata;
    both.proxy.fault = async (seen) => {
      if (!isDelete(seen)) return;
      await cluster.client.delete(ConfigMap, goes.metadata);
      await cluster.client.create({ ...goes, metadata: { ...goes.metadata, labels } });
    };
    expect((await apply([stays])).notable).toMatchObject([
      { action: 'skipped', message: expect.stringContaining('recreated') },
    ]);
    expect(both.proxy.requests.filter(isDelete).map(({ body }) => JSON.parse(body).preconditions.uid)).toEqual([
      expect.any(String),
    ]);
    expect(await exists(goes)).toBe(true);
  });

  it('tries a refused delete again', async () => {
    const { ns, apply, stays, goes } = await projectWith();
    const type = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: ns } };
    const resourceRules = [{ apiGroups: [''], apiVersions: ['v1'], operations: ['DELETE'], resources: ['configmaps'] }];
    const validations = [{ expression: `request.namespace != "${ns}"`, message: 'not today' }];
    const binding = {
      ...type,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: ns, validationActions: ['Deny'] },
    };
    await cluster.client.apply({
      ...type,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints: { resourceRules }, validations },
    });
    await cluster.client.apply(binding);
    const isDenied = () =>
      cluster.client
        .with({ dryRun: true })
        .delete(ConfigMap, goes.metadata)
        .then(
          () => false,
          () => true,
        );
    await expect.poll(isDenied).toBe(true);
    expect((await apply([stays])).failures).toEqual([expect.stringContaining('not today')]);
    await cluster.client.delete(binding, binding.metadata);
    await expect.poll(isDenied).toBe(false);
    expect((await apply()).lines).toEqual(['deleted ConfigMap goes']);
  });

  it('deletes nothing after a failed load or apply, nor when there are no manifests', async () => {
    const { ns, apply, stays, goes } = await projectWith();
    await expect(apply({ 'a.yaml': stays, 'b.yaml': 'kind: [' })).rejects.toThrow('b.yaml');
    expect((await apply([stays, configMap('Bad', ns)])).lines).toEqual([
      'failed ConfigMap Bad',
      'waiting ConfigMap goes',
    ]);
    expect((await apply({})).failures).toEqual([expect.stringContaining('--confirm-prune')]);
    expect((await apply({ 'a.yaml': '# nothing\n---\n' })).failures).not.toEqual([]);
    expect([await exists(stays), await exists(goes)]).toEqual([true, true]);
  });

  it('prunes what a run made just before it was killed', async () => {
    const { ns, apply } = await newProject(both);
    both.proxy.fault = ({ method }) => (method === 'PUT' ? { code: 400 } : undefined);
    expect((await apply([configMap('orphan', ns)])).failures).toEqual(['injected 400']);
    both.proxy.reset();
    expect((await apply([configMap('next', ns)])).lines).toEqual([
      'created ConfigMap next',
      'deleted ConfigMap orphan',
    ]);
  });

  it('makes nothing that it cannot enter in the inventory', async () => {
    const { ns, apply } = await newProject(both);
    both.proxy.fault = ({ method }) => (method === 'POST' ? { code: 403 } : undefined);
    expect((await apply([configMap('map', ns)])).failures).toEqual(['injected 403']);
    expect(writtenNames(both.proxy)).toEqual([]);
  });

  it.each([
    [{ annotations: { 'kluctl.io/skip-delete': 'true' } }, 'protects'],
    [{ annotations: { 'helm.sh/resource-policy': 'keep' } }, 'protects'],
    [{ annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } }, 'protects'],
    [{ labels: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } }, 'protects'],
    [{ annotations: { 'argocd.argoproj.io/sync-options': 'Prune=false' } }, 'protects'],
    [{ annotations: { 'argocd.argoproj.io/sync-options': 'Validate=false, Delete=false' } }, 'protects'],
    [{ annotations: { 'podless.dev/suspend': 'true' } }, 'suspended'],
    [{ labels: { 'podless.dev/applied-by': 'other' } }, 'label'],
    [{ ownerReferences: [{ apiVersion: 'v1', kind: 'Node', name: 'n', uid: 'u' }] }, 'owns'],
  ])('spares an object with %j', async (metadata, reason) => {
    const { apply, stays, goes } = await projectWith();
    await patchAs(cluster, 'someone', goes, { metadata });
    expect((await apply([stays])).notable).toMatchObject([
      { action: 'skipped', message: expect.stringContaining(reason) },
    ]);
    expect(await exists(goes)).toBe(true);
  });

  it('prunes an object that was given an owner, if it has kluctl.io/force-managed', async () => {
    const { apply, stays, goes } = await projectWith();
    const { apiVersion, kind, metadata } = await read(cluster, stays);
    const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid }];
    await patchAs(cluster, 'someone', goes, {
      metadata: { ownerReferences, annotations: { 'kluctl.io/force-managed': 'true' } },
    });
    expect((await apply([stays])).lines).toEqual(['deleted ConfigMap goes']);
  });

  it("never prunes the Namespace that holds the project's own state", async () => {
    const { name, ns, apply } = await newProject(both, { pruneAlso: ['Namespace'] });
    await apply([configMap('stays', ns), namespace(`podless-${name}`)]);
    expect((await apply([configMap('stays', ns)])).lines).toEqual([`skipped Namespace podless-${name}`]);
  });

  it('deletes Namespaces, CRDs and claims only by opt-in, and not while they hold what is to stay', async () => {
    const { ns, apply } = await newProject(both);
    const [made, things] = [namespace(uniqueName('made')), crd('Thing', { group: `${ns}.example.com` })];
    const [stays, inside, data] = [
      configMap('stays', ns),
      instance(things, 'one', made.metadata.name),
      claim('data', ns),
    ];
    await apply([stays, made, things, inside, data]);
    const actions = async (...args) => (await apply(...args)).notable.map(({ action, kind }) => `${action} ${kind}`);
    const pruneAlso = ['CustomResourceDefinition', 'Namespace', 'PersistentVolumeClaim'];
    expect(await actions([stays, inside])).toEqual(pruneAlso.map((kind) => `skipped ${kind}`));
    expect(await actions([stays, inside], { pruneAlso })).toEqual([
      'skipped CustomResourceDefinition',
      'skipped Namespace',
      'deleted PersistentVolumeClaim',
    ]);
    expect(await actions([stays], { pruneAlso })).toEqual([
      'deleted CustomResourceDefinition',
      'deleted Namespace',
      'deleted Thing',
    ]);
    expect(writtenNames(both.proxy)[0]).toBe('one');
  });

  it('knows an object under another version, and prunes one whose version is no longer served', async () => {
    const { ns, apply } = await newProject(both);
    const things = crd('Thing', { group: `${ns}.example.com`, versions: ['v2', 'v1'] });
    await apply([things, instance(things, 'moves', ns), instance(things, 'goes', ns)]);
    const next = [
      crd('Thing', { group: things.spec.group, versions: ['v2'] }),
      instance(things, 'moves', ns, {}, 'v2'),
    ];
    await apply(next, { prune: false });
    await expect
      .poll(() => cluster.client.discovery.resourcesOf(cluster.client.api, `${things.spec.group}/v1`))
      .toEqual([]);
    expect(await apply()).toMatchObject({ failures: [], lines: ['deleted Thing goes'] });
  });

  it('under a filter, prunes only what the filter lets through', async () => {
    const { ns, apply } = await newProject(both);
    const deployments = [{ path: 'a' }, { path: 'b' }, { path: 'c', tags: ['a'], skipDeleteIfTags: true }];
    const files = (...names) => ({
      'deployment.yaml': { deployments },
      ...Object.fromEntries(
        ['a', 'b', 'c'].map((dir) => [`${dir}/maps.yaml`, names.map((name) => configMap(`${dir}-${name}`, ns))]),
      ),
    });
    await apply(files('stays', 'goes'));
    expect((await apply(files('stays'), { includeTags: ['a'] })).lines).toEqual([
      'deleted ConfigMap a-goes',
      'skipped ConfigMap b-goes',
      'skipped ConfigMap c-goes',
    ]);
    expect((await apply()).lines).toEqual(['deleted ConfigMap b-goes', 'deleted ConfigMap c-goes']);
  });

  it('writes no object whose converter is dead, and prunes nothing meanwhile', async () => {
    const { ns, apply, stays } = await projectWith();
    const things = crd('Thing', { group: `${ns}.example.com` });
    const input = { converter: { crdNames: [things.metadata.name], answers: false } };
    const { lines } = await apply([stays, things, instance(things, 'one', ns)], { input });
    expect(lines).toEqual([
      `created CustomResourceDefinition ${things.metadata.name}`,
      'waiting ConfigMap goes',
      'waiting Thing one',
    ]);
  });

  it('opens an inventory of the first format', async () => {
    const { name, ns, apply } = await newProject(both);
    const [stays, goes] = [configMap('stays', ns, { a: '1' }), configMap('goes', ns)];
    const hook = job('migrate', ns, { 'kluctl.io/hook': 'pre-deploy-initial' });
    const labels = { 'podless.dev/applied-by': name };
    const { uid } = (
      await cluster.client.with({ fieldManager: `podless-${name}` }).apply(configMap('goes', ns, {}, { labels }))
    ).metadata;
    const frozen = `{
      "objects": [{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"goes","namespace":"${ns}","uid":"${uid}"},
        "applied":"0011223344556677","live":"8899aabbccddeeff","yielded":[{"keys":["f:data","f:a"],"warning":"left"}]}],
      "rollouts": {".":{"digest":"0123456789abcdef","id":"1a2b3c4d","initial":false,"finished":false,
        "hooks":{"pre Job.batch/${ns}/migrate":{"state":"failed","since":1799000000000,"message":"no","deleted":true}}}},
      "waits": {"Deployment.apps/${ns}/web":{"of":"0011223344556677 u","since":1799000000000,"ready":true}}}`;
    await cluster.client.create({
      ...configMap('inventory', `podless-${name}`, { format: '1', generation: '1', digest: 'x', shards: '' }),
      binaryData: { 'json.gz': gzipSync(frozen).toString('base64') },
    });
    expect((await apply([stays, hook])).lines).toEqual(['deleted ConfigMap goes', 'created ConfigMap stays']);
    expect(await exists(goes)).toBe(false);
  });
});

describe('deleteObjects', () => {
  it('deletes by kind or by group, at one version, and writes nothing once they are gone', async () => {
    const { ns, apply } = await newProject(both);
    const scaler = {
      apiVersion: 'autoscaling/v2',
      kind: 'HorizontalPodAutoscaler',
      metadata: { name: 'old', namespace: ns },
      spec: { maxReplicas: 2, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' } },
    };
    for (const object of [scaler, configMap('old', ns), configMap('marked', ns), configMap('again', ns)])
      await cluster.client.apply(object);
    const deleteObjects = [
      { group: 'autoscaling', name: 'old' },
      { kind: 'ConfigMap', name: 'old' },
      { kind: 'ConfigMap', name: 'again' },
    ];
    const { lines } = await apply({
      'deployment.yaml': {
        deployments: [{ path: 'app', deleteObjects: deleteObjects.map((each) => ({ ...each, namespace: ns })) }],
      },
      'app/maps.yaml': [annotated(configMap('marked', ns), { 'kluctl.io/delete': 'true' }), configMap('again', ns)],
    });
    expect(lines).toEqual([
      'deleted ConfigMap again',
      'created ConfigMap again',
      'deleted ConfigMap marked',
      'deleted ConfigMap old',
      'deleted HorizontalPodAutoscaler old',
    ]);
    await apply();
    expect(both.proxy.writes()).toEqual([]);
  });

  it("fails on an unknown kind, and on another project's object", async () => {
    const [first, { apply }] = [await newProject(both), await newProject(both)];
    await first.apply([configMap('theirs', first.ns)]);
    const deleteObjects = [
      { kind: 'Deploymnet', name: 'web' },
      { kind: 'ConfigMap', name: 'theirs', namespace: first.ns },
    ];
    expect((await apply({ 'deployment.yaml': { deployments: [{ deleteObjects }] } })).failures).toEqual([
      expect.stringContaining('belongs to the project'),
      expect.stringContaining('does not serve Deploymnet'),
    ]);
  });
});

describe('an object that is stuck terminating', () => {
  it('blocks the item that deletes it, and is not written over', async () => {
    const { ns, apply } = await newProject(both);
    const stuck = configMap('stuck', ns, {}, { finalizers: ['example.com/keep'] });
    await cluster.client.create(stuck);
    const stop = new AbortController();
    both.proxy.fault = (seen) => (isDelete(seen) ? stop.abort() : undefined);
    const deployments = [{ path: 'app', deleteObjects: [{ kind: 'ConfigMap', name: 'stuck', namespace: ns }] }];
    const files = { 'deployment.yaml': { deployments }, 'app/next.yaml': configMap('next', ns) };
    expect((await apply(files, { stop: stop.signal })).lines).toEqual([
      'waiting ConfigMap next',
      'waiting ConfigMap stuck',
    ]);
    expect((await apply([configMap('stuck', ns, { a: '1' })])).notable).toMatchObject([
      { action: 'waiting', message: 'it is being deleted, and waits for example.com/keep' },
    ]);
    expect(writtenNames(both.proxy)).toEqual([]);
  });
});

describe('a prune that may be a slip', () => {
  it('fails for the objects of a file that is now empty, and not for a file that never held any', async () => {
    const { ns, apply } = await newProject(both);
    const [stays, goes, release] = ['stays', 'goes', 'release'].map((name) => configMap(name, ns));
    await apply({ 'a.yaml': [stays, goes], 'chart.yaml': release, 'later.yaml': '' });
    expect(await apply({ 'a.yaml': stays, 'chart.yaml': '', 'later.yaml': '' })).toMatchObject({
      lines: ['deleted ConfigMap goes', 'failed ConfigMap release'],
      failures: [expect.stringContaining('manifests/chart.yaml is empty')],
    });
    const emptyList = { apiVersion: 'v1', kind: 'List', items: [] };
    expect((await apply({ 'a.yaml': stays, 'chart.yaml': emptyList })).lines).toEqual(['failed ConfigMap release']);
    expect((await apply({ 'a.yaml': stays, 'later.yaml': '' })).lines).toEqual(['deleted ConfigMap release']);
  });

  it('waits to be confirmed when it takes most of the inventory, and a confirmation serves once', async () => {
    const { ns, apply } = await newProject(both);
    const maps = manyConfigMaps(36, ns);
    await apply(maps);
    const { failures, notable } = await apply(maps.slice(0, 12));
    expect(failures).toEqual([expect.stringContaining('24 of the 36 applied objects')]);
    expect([notable.length, both.proxy.requests.filter(isDelete)]).toEqual([24, []]);
    const [confirmPrune] = /prune-\w+$/.exec(failures[0]);
    expect((await apply(undefined, { confirmPrune })).failures).toEqual([]);
    expect((await apply(maps.slice(0, 1), { confirmPrune })).failures).toHaveLength(1);
    expect((await apply(undefined, { input: { confirmPrune: true } })).failures).toEqual([]);
    expect(await cluster.client.list(ConfigMap, { namespace: ns })).toHaveLength(1);
  });

  it('still fails for an emptied file after a run whose filter left it out', async () => {
    const { ns, apply } = await newProject(both);
    const files = {
      'deployment.yaml': { deployments: [{ path: 'a' }, { path: 'b' }] },
      'a/a.yaml': configMap('a', ns),
    };
    await apply({ ...files, 'b/b.yaml': configMap('b', ns) });
    await apply({ ...files, 'b/b.yaml': '' }, { includeTags: ['a'] });
    expect((await apply()).lines).toEqual(['failed ConfigMap b']);
  });

  it('in a kustomization, is held only by a file that has just become empty', async () => {
    const { ns, apply } = await newProject(both);
    const [stays, goes, release] = ['stays', 'goes', 'release'].map((name) => configMap(name, ns));
    const base = { 'kustomization.yaml': { resources: ['a.yaml', 'chart.yaml', 'later.yaml'] }, 'later.yaml': '' };
    await apply({ ...base, 'a.yaml': [stays, goes], 'chart.yaml': release });
    expect((await apply({ ...base, 'a.yaml': stays, 'chart.yaml': release })).lines).toEqual([
      'deleted ConfigMap goes',
    ]);
    await apply({ ...base, 'a.yaml': stays, 'chart.yaml': '' });
    expect((await apply()).failures).toEqual([expect.stringContaining('manifests/chart.yaml is empty')]);
  });

  it('waits, run after run, when a larger set of objects replaces the whole inventory', async () => {
    const { ns, apply } = await newProject(both);
    const maps = manyConfigMaps(25, ns);
    await apply(maps.slice(0, 10));
    await apply(maps.slice(10));
    expect((await apply()).failures).toEqual([expect.stringContaining('10 of the 10 applied objects')]);
    expect(await cluster.client.list(ConfigMap, { namespace: ns })).toHaveLength(25);
  });

  it('asks for no confirmation when what left is protected', async () => {
    const { ns, apply } = await newProject(both);
    const kept = manyConfigMaps(12, ns).map((map) => annotated(map, { 'helm.sh/resource-policy': 'keep' }));
    await apply([...kept, configMap('stays', ns), configMap('goes', ns)]);
    const { failures, lines } = await apply([configMap('stays', ns)]);
    expect([failures, lines[0]]).toEqual([[], 'deleted ConfigMap goes']);
  });
});

describe('after a failure', () => {
  const binding = (name) => ({
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name },
    roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'view' },
  });

  it.each([
    [
      'items',
      (files) => ({
        ...files,
        'deployment.yaml': { deployments: Object.keys(files).map((file) => ({ path: file[0] })) },
      }),
    ],
    ['files', (files) => files],
  ])('prunes the %s that an unserved kind cannot affect', async (_units, layout) => {
    const { ns, apply } = await newProject(both);
    const stays = configMap('stays', ns);
    await apply(
      layout({
        'a/a.yaml': configMap('replaced', ns),
        'b/b.yaml': [stays, secret('goes', ns)],
        'c/c.yaml': binding(ns),
      }),
    );
    const { lines } = await apply(layout({ 'a/a.yaml': instance(crd('Nothing'), 'new', ns), 'b/b.yaml': stays }));
    expect(lines).toEqual([
      `deleted ClusterRoleBinding ${ns}`,
      'waiting ConfigMap replaced',
      'deleted Secret goes',
      'failed Nothing new',
    ]);
  });

  it('keeps the role of a binding, and the workload of a Service, that could not be pointed elsewhere', async () => {
    const { ns, apply } = await newProject(both);
    const role = (name) => ({ apiVersion: binding().apiVersion, kind: 'ClusterRole', metadata: { name } });
    const bound = (name) => ({ ...binding(ns), roleRef: { ...binding().roleRef, name } });
    const release = (name, ports) => ({
      'a.yaml': [bound(name), service('web', ns, { selector: { app: name }, ports })],
      'b.yaml': [role(name), deployment(name, ns)],
    });
    await apply(release(`${ns}-old`, [{ port: 80 }]));
    const { lines } = await apply(release(`${ns}-new`, []));
    expect(lines.filter((line) => line.endsWith('-old'))).toEqual([
      `waiting ClusterRole ${ns}-old`,
      `waiting Deployment ${ns}-old`,
    ]);
  });

  it('keeps what the old version of a failed workload may use, and an object whose successor failed', async () => {
    const { ns, apply } = await newProject(both);
    const stays = configMap('stays', ns);
    await apply({
      'a.yaml': deployment('web', ns),
      'b.yaml': [stays, configMap('config-1', ns), binding(ns), job('old', ns)],
    });
    const { lines } = await apply({
      'a.yaml': [deployment('web', ns, { name: 'Bad' }), job('Bad', ns)],
      'b.yaml': stays,
    });
    expect(lines).toEqual([
      `deleted ClusterRoleBinding ${ns}`,
      'waiting ConfigMap config-1',
      'failed Deployment web',
      'failed Job Bad',
      'waiting Job old',
    ]);
  });
});
