import { gzipSync } from 'node:zlib';
import { describe, expect, it } from 'vitest';
import { installCrds } from '../../../lib/apply/crds/install.ts';
import { digest } from '../../../lib/core/digest.ts';
import { printYaml } from '../../../lib/core/yaml/index.ts';
import { ensureStateNamespace } from '../../../lib/kube/claim.ts';
import { Event } from '../../../lib/kube/kinds.ts';
import { kubectl } from '../../support/cli.ts';
import { configMap, crd, uniqueName } from '../../support/objects.ts';
import { writeFiles } from '../../support/project.ts';
import { testRun } from '../../support/run.ts';
import { instance, newProject, patchAs, read, useProxiedCluster } from '../support.ts';

const both = useProxiedCluster();
const { cluster } = both;

const newCrd = (options = {}) => crd('Thing', { group: `${uniqueName('g')}.example.com`, ...options });
const withVersions = ({ spec }, ...versions) => crd('Thing', { group: spec.group, versions });

function withFields(definition, properties) {
  const copy = structuredClone(definition);
  for (const version of copy.spec.versions) version.schema.openAPIV3Schema.properties = properties;
  return copy;
}

const fieldsOf = async (definition) =>
  Object.keys((await read(cluster, definition)).spec.versions[0].schema.openAPIV3Schema.properties ?? {});

const text = { type: 'string' };

async function install(crds, { converter = { crdNames: [], answers: true }, stop = undefined, ...written } = {}) {
  const run = testRun(both.proxy.client, written);
  if (stop) run.deadline = run.deadline.until(stop);
  both.proxy.requests = [];
  return installCrds(run, [crds].flat(), converter);
}

const actionsOf = async (...args) => (await install(...args)).map(({ action }) => action).join(' ');

describe('installing', () => {
  it('creates a CRD as its own, waits until it is served, and then makes one request and no write', async () => {
    const [a, b] = [newCrd(), newCrd()];
    const outcomes = await install([a, b]);
    expect(outcomes[0].after.status.conditions).toContainEqual(
      expect.objectContaining({ type: 'Established', status: 'True' }),
    );
    expect(outcomes[1]).toMatchObject({
      action: 'created',
      after: {
        metadata: { labels: { 'podless.dev/applied-by': 'test' }, annotations: { 'podless.dev/revision': '1.0.0' } },
      },
    });
    expect(await actionsOf([a, b])).toBe('unchanged unchanged');
    expect(both.proxy.requests).toHaveLength(1);
  });

  it('keeps schema extensions, and a CRD too large for an annotation', async () => {
    const large = withFields(newCrd(), { a: { 'x-kubernetes-int-or-string': true, description: 'x'.repeat(300_000) } });
    expect(await actionsOf(large)).toBe('created');
    const live = await read(cluster, large);
    expect(live.spec.versions).toEqual(large.spec.versions);
    expect(JSON.stringify(live.metadata.annotations).length).toBeLessThan(200);
  });

  it('upgrades, drops what left the file, and keeps what others added', async () => {
    const first = withFields(newCrd(), { a: text });
    await install({ ...first, spec: { ...first.spec, names: { ...first.spec.names, shortNames: ['th'] } } });
    await patchAs(cluster, 'other', first, { metadata: { labels: { team: 'a' }, annotations: { note: 'b' } } });
    expect(await actionsOf(withFields(first, { b: text }))).toBe('configured');
    const { metadata, spec } = await read(cluster, first);
    expect([await fieldsOf(first), spec.names.shortNames, metadata.labels.team, metadata.annotations.note]).toEqual([
      ['b'],
      undefined,
      'a',
      'b',
    ]);
  });

  it.each([
    ['an added field', [{ op: 'add', path: '/spec/versions/0/schema/openAPIV3Schema/properties/b', value: text }]],
    ['a changed name', [{ op: 'replace', path: '/spec/versions/0/served', value: false }]],
    ['a removed label', [{ op: 'remove', path: '/metadata/labels' }]],
  ])('repairs %s', async (_what, patch) => {
    const things = withFields(newCrd(), { a: text });
    await install(things);
    await patchAs(cluster, 'kubectl-edit', things, patch);
    expect([await actionsOf(things), await actionsOf(things)]).toEqual(['configured', 'unchanged']);
    expect((await read(cluster, things)).spec.versions).toEqual(things.spec.versions);
  });

  it('goes on after a failure, which leaves an Event', async () => {
    const [bad, good] = [newCrd(), newCrd()];
    await install(bad);
    expect(await actionsOf([withFields(bad, { a: { type: '%s' } }), good])).toBe('failed created');
    const events = await cluster.client.list(Event, { fields: { 'involvedObject.name': bad.metadata.name } });
    expect(events).toMatchObject([
      { type: 'Warning', reason: 'CRDUpdateFailed', message: expect.stringContaining('"%s"') },
    ]);
  });

  it('fails a CRD whose names another has taken', async () => {
    const first = newCrd();
    await install(first);
    const [outcome] = await install(crd('Thing', { group: first.spec.group, plural: 'others' }));
    expect(outcome).toMatchObject({ action: 'failed', message: expect.stringContaining('names were not accepted') });
  });

  it('omits a placeholder caBundle, so that the injected one stays', async () => {
    const things = newCrd();
    const clientConfig = { caBundle: 'Cg==', service: { name: 'a', namespace: 'b' } };
    things.spec.conversion = { strategy: 'Webhook', webhook: { clientConfig, conversionReviewVersions: ['v1'] } };
    await install(things);
    const caBundle = Buffer.from(cluster.certificate.cert).toString('base64');
    await patchAs(cluster, 'injector', things, { spec: { conversion: { webhook: { clientConfig: { caBundle } } } } });
    expect([await actionsOf(things), await actionsOf(withFields(things, { a: text }))]).toEqual([
      'unchanged',
      'configured',
    ]);
    expect((await read(cluster, things)).spec.conversion.webhook.clientConfig.caBundle).toBe(caBundle);
  });

  it('keeps a registered converter when it knows none, and installs no versions that lack one', async () => {
    const things = newCrd({ versions: ['v1', 'v2'] });
    const converter = { crdNames: [things.metadata.name], answers: true };
    expect(await actionsOf(things, { converter })).toBe('skipped');
    const webhook = { clientConfig: { url: 'https://127.0.0.1:1/convert' }, conversionReviewVersions: ['v1'] };
    const conversion = { strategy: 'Webhook', webhook };
    await install(things, { converter: { ...converter, conversion: () => conversion } });
    expect(await actionsOf(things, { converter })).toBe('unchanged');
    expect(await actionsOf(withFields(things, { a: text }), { converter })).toBe('configured');
    expect((await read(cluster, things)).spec.conversion).toEqual(conversion);
  });
});

describe('guards', () => {
  it.each([
    ['1.0.0', '1.0.1', 'configured'],
    ['1.10.0', '1.9.0', 'conflict'],
    ['1.0.0-rc.1', '1.0.0', 'configured'],
    ['1.0.0', '1.0.0-rc.1', 'conflict'],
    ['garbled', '9.0.0', 'conflict'],
  ])('over revision %s, %s is %s', async (installed, revision, action) => {
    const things = newCrd();
    await install(things);
    await patchAs(cluster, 'other', things, { metadata: { annotations: { 'podless.dev/revision': installed } } });
    const [outcome] = await install(withFields(things, { a: text }), { revision });
    expect([outcome.action, await fieldsOf(things)]).toEqual([action, action === 'conflict' ? [] : ['a']]);
    if (action === 'conflict') expect(outcome.message).toContain(installed);
  });

  it("leaves another project's CRD, even with adoptCrds", async () => {
    const things = newCrd();
    await install(things, { name: 'first' });
    const outcomes = await install(withFields(things, { a: text }), { apply: { adoptCrds: true } });
    expect(outcomes).toMatchObject([
      { action: 'conflict', message: expect.stringContaining('it belongs to the project "first"') },
    ]);
  });

  it.each([
    [
      'more fields and other descriptions',
      { a: { ...text, description: 'theirs' }, b: text },
      { a: { ...text, description: 'ours' } },
      'unchanged',
    ],
    ['more enum values', { a: { ...text, enum: ['x', 'y'] } }, { a: { ...text, enum: ['y'] } }, 'unchanged'],
    ['fewer enum values', { a: { ...text, enum: ['x'] } }, { a: { ...text, enum: ['x', 'y'] } }, 'conflict'],
    ['another type', { a: { type: 'integer' } }, { a: text }, 'conflict'],
    [
      'a nested field less',
      { a: { type: 'array', items: { type: 'object' } } },
      { a: { type: 'array', items: { type: 'object', properties: { b: text } } } },
      'conflict',
    ],
  ])("finds someone else's CRD with %s good enough or not", async (_what, theirs, ours, action) => {
    const things = newCrd();
    await cluster.client.create(withFields(withVersions(things, 'v1', 'v2'), theirs));
    expect(await actionsOf(withFields(things, ours))).toBe(action);
    expect(await actionsOf(withFields(withVersions(things, 'v1', 'v3'), theirs))).toBe('conflict');
  });

  it('judges the winner of a race to create it', async () => {
    const things = newCrd();
    both.proxy.fault = async ({ method }) => {
      if (method === 'PATCH') await cluster.client.apply(withFields(things, { theirs: text }));
    };
    expect([await actionsOf(withFields(things, { ours: text })), await fieldsOf(things)]).toEqual([
      'conflict',
      ['theirs'],
    ]);
  });

  it('judges again when a newer revision lands just before its write', async () => {
    const things = newCrd();
    await install(things);
    both.proxy.fault = async ({ method }) => {
      if (method === 'PATCH')
        await patchAs(cluster, 'other', things, { metadata: { annotations: { 'podless.dev/revision': '2.0.0' } } });
    };
    expect(await actionsOf(withFields(things, { a: text }))).toBe('conflict');
  });

  it('guards a CRD in crds/ and one in manifests/ alike, and adopts them from kubectl when told to', async () => {
    const { directory, apply } = await newProject(both);
    const [a, b] = [newCrd(), newCrd()];
    const named = (each) => ({ ...each, spec: { ...each.spec, names: { ...each.spec.names, categories: ['old'] } } });
    await kubectl(cluster, ['apply', '-f-'], [a, b].map((each) => printYaml(named(each))).join('---\n'));
    writeFiles(directory, { 'crds/a.yaml': withFields(a, { a: text }) });
    const refused = { action: 'conflict', message: expect.stringContaining('apply.adoptCrds') };
    expect(await apply([withFields(b, { a: text })])).toMatchObject({
      changes: [refused, refused],
      failures: { length: 2 },
    });
    expect((await apply(undefined, { adoptCrds: true })).changes).toMatchObject([
      { action: 'configured' },
      { action: 'configured' },
    ]);
    expect((await read(cluster, b)).spec.names.categories).toBeUndefined();
  });

  it('never deletes a CRD to change its scope', async () => {
    const { apply } = await newProject(both, { onError: 'recreate', pruneAlso: ['CustomResourceDefinition'] });
    const things = newCrd();
    await apply([things]);
    const { failures } = await apply([{ ...things, spec: { ...things.spec, scope: 'Cluster' } }]);
    expect(failures).toEqual([expect.stringContaining('its scope is Namespaced')]);
    expect(both.proxy.writes().filter(({ url }) => !/\/events|\/inventory/.test(url))).toEqual([]);
  });
});

describe('stored versions', () => {
  it('names a storage version that the new definition lacks, and leaves the CRD alone', async () => {
    const things = newCrd({ versions: ['v1beta2'] });
    await install(things);
    expect(await install([withVersions(things, 'v1beta1'), newCrd()])).toMatchObject([
      { action: 'failed', message: expect.stringContaining('stored as v1beta2') },
      { action: 'created' },
    ]);
    expect((await read(cluster, things)).spec.versions).toEqual(things.spec.versions);
  });

  async function storedAsV1(count) {
    const things = newCrd();
    await ensureStateNamespace(cluster.client, 'test');
    await install(things);
    await expect.poll(() => cluster.client.served(instance(things))).toBeDefined();
    const names = Array.from({ length: count }, (_, index) => `t${1000 + index}`);
    await Promise.all(names.map((name) => cluster.client.apply(instance(things, name, 'default', { a: 1 }))));
    await install(withVersions(things, 'v2', 'v1'));
    await expect.poll(() => cluster.client.served(instance(things, '', '', {}, 'v2'))).toBeDefined();
    return things;
  }
  const rewrites = () => both.proxy.writes().filter(({ url }) => url.includes('/things/')).length;

  it('rewrites every object before it drops a version, over several runs', async () => {
    const things = await storedAsV1(210);
    const stop = new AbortController();
    both.proxy.fault = ({ url }) => (url.includes('/things/') ? stop.abort() : undefined);
    expect([await actionsOf(withVersions(things, 'v2'), { stop: stop.signal }), rewrites()]).toEqual(['waiting', 200]);
    expect([await actionsOf(withVersions(things, 'v2')), rewrites()]).toEqual(['configured', 10]);
    expect((await read(cluster, things)).status.storedVersions).toEqual(['v2']);
    const kind = instance(things, 't1000', 'default', { a: 2 }, 'v2');
    await expect
      .poll(() => cluster.client.discovery.resourcesOf(cluster.client.api, `${things.spec.group}/v1`))
      .toEqual([]);
    expect(await cluster.client.list(kind)).toHaveLength(210);
    expect((await cluster.client.apply(kind)).spec).toEqual({ a: 2 });
  });

  it('goes on from a place saved in the first format', async () => {
    const things = await storedAsV1(3);
    const { name, uid, generation } = (await read(cluster, things)).metadata;
    await cluster.client.create({
      ...configMap(`migration-${digest(name)}`, 'podless-test', {
        format: '1',
        generation: '1',
        digest: 'x',
        shards: '',
      }),
      binaryData: { 'json.gz': gzipSync(`{"of":"${uid}/${generation}","after":"default/t1001"}`).toString('base64') },
    });
    expect([await actionsOf(withVersions(things, 'v2')), rewrites()]).toEqual(['configured', 1]);
  });

  it('rewrites nothing while the converter is dead', async () => {
    const things = await storedAsV1(1);
    const converter = { crdNames: [things.metadata.name], answers: false };
    expect([await actionsOf(withVersions(things, 'v2'), { converter }), rewrites()]).toEqual(['waiting', 0]);
  });
});
