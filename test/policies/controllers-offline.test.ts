import { ConfigMap, Job, Namespace, NetworkPolicy, PersistentVolumeClaim, Secret } from 'podless/kinds';
import {
  defaultRequests,
  deleteAfter,
  namespaceObjects,
  resolveDigests,
  secureDefaults,
  syncAcrossNamespaces,
} from 'podless/policies';
import { admit, deliver, stubKube } from 'podless/testing';
import { afterEach, describe, expect, test, vi } from 'vitest';
import { configMap } from '../support/objects.ts';

afterEach(() => vi.useRealTimers());

const added = (name, labels = {}) => ({
  type: 'Added',
  object: { apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } },
});
const summary = ({ writes }) =>
  writes.map(({ verb, object: { metadata } }) => `${verb} ${metadata.namespace}/${metadata.name}`);
const settings = { ...ConfigMap, metadata: { name: 'settings' }, data: { a: 'b' } };
const source = { ...Secret, namespace: 'platform', name: 'key' };

describe('namespaceObjects', () => {
  test('enters a system namespace only if it is named', async () => {
    const written = async (scope) =>
      summary(await deliver(namespaceObjects({ objects: [settings], ...scope }), added('kube-system')));
    expect(await written({ namespaceSelector: {} })).toEqual([]);
    expect(await written({ namespaces: ['kube-system'] })).toEqual(['apply kube-system/settings']);
  });

  test('adopts an object only if asked to, and removes its own when that has left the list', async () => {
    const theirs = { objects: [configMap('settings', 'a', { c: 'd' })] };
    expect(summary(await deliver(namespaceObjects({ objects: [settings] }), added('a'), theirs))).toEqual([]);
    const adopted = await deliver({ one: namespaceObjects({ objects: [settings], adopt: true }) }, added('a'), theirs);
    const objects = adopted.writes.map(({ object }) => object);
    expect(objects.map(({ data }) => data)).toEqual([{ a: 'b' }]);
    const emptied = namespaceObjects({ objects: [], kinds: [ConfigMap] });
    expect(summary(await deliver({ two: emptied }, added('a'), { objects }))).toEqual([]);
    expect(summary(await deliver({ one: emptied }, added('a'), { objects }))).toEqual(['delete a/settings']);
  });

  test.each([
    [undefined, 'objects: expected a list'],
    [[{ ...Secret, metadata: { name: 'a' } }], 'kinds: expected Secret'],
  ])('fails, and does not prune, if its function returns %j', async (made, message) => {
    await expect(deliver(namespaceObjects({ kinds: [ConfigMap], objects: () => made }), added('a'))).rejects.toThrow(
      message,
    );
  });
});

describe('syncAcrossNamespaces', () => {
  test('copies a ConfigMap that changes, with its binary data', async () => {
    const hook = syncAcrossNamespaces({ source: { ...source, ...ConfigMap }, namespaces: ['a', 'platform'] });
    const object = { ...configMap('key', 'platform', { a: 'b' }), binaryData: { c: 'ZA==' } };
    const objects = ['a', 'b', 'platform'].map((name) => added(name).object);
    const delivered = await deliver(hook, { type: 'Modified', object }, { objects });
    expect(summary(delivered)).toEqual(['apply a/key']);
    expect(delivered.writes[0].object).toMatchObject({ data: { a: 'b' }, binaryData: { c: 'ZA==' } });
  });

  test('warns of a missing source once for all namespaces, and again later', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const hook = syncAcrossNamespaces({ source, namespaces: ['a', 'b'] });
    const logged = async (name) =>
      (await deliver(hook, added(name))).logs.map(({ level, message }) => `${level} ${message}`);
    const warning = expect.stringContaining('warn the source, Secret platform/key, does not exist');
    expect([await logged('other'), await logged('a'), await logged('b')]).toEqual([[], [warning], []]);
    vi.advanceTimersByTime(600_000);
    expect(await logged('b')).toEqual([warning]);
  });

  test("never copies a service account's token", async () => {
    const token = {
      ...Secret,
      metadata: { name: 'key', namespace: 'platform' },
      type: 'kubernetes.io/service-account-token',
    };
    const hook = syncAcrossNamespaces({ source, namespaceSelector: {} });
    await expect(deliver(hook, added('a'), { objects: [token] })).rejects.toThrow('never copied');
  });
});

describe('deleteAfter, for an object made at noon the day before', () => {
  async function outcome(metadata, options = {}, namespace = 'a') {
    vi.useFakeTimers({ toFake: ['Date'], now: Date.parse('2030-01-02T12:00:00Z') });
    const object = configMap('old', namespace, {}, { creationTimestamp: '2030-01-01T12:00:00Z', ...metadata });
    const { writes, requeueMs, events } = await deliver(deleteAfter({ kind: ConfigMap, ttlKey: 'ttl', ...options }), {
      type: 'Added',
      object,
    });
    if (writes.length > 0) return writes[0].verb;
    return requeueMs.delete ? `in ${requeueMs.delete / 3_600_000}h` : (events[0]?.reason ?? 'never');
  }

  test.each([
    ['24h', 'delete'],
    ['1d2h', 'in 2h'],
    ['2030-01-01', 'delete'],
    ['2030-01-02', 'in 12h'],
    ['2030-01-02T12:00:00-03:00', 'in 3h'],
    ['2030-01-02T133000Z', 'in 1.5h'],
    ['2029-01-02T250000Z', 'InvalidTTL'],
    ...['', '0', '0s', '-1h', '1', '1M', '1mo', '1 h', '2029', '2029-02-30', '2029-01-01T00:00:00', 'never'].map(
      (bad) => [bad, 'InvalidTTL'],
    ),
  ])('and the value "%s": %s', async (ttl, expected) => {
    expect(await outcome({ annotations: { ttl } })).toBe(expected);
  });

  test('takes the later of a label and an annotation, and no value lifts maxAge', async () => {
    expect(await outcome({})).toBe('never');
    expect(await outcome({ labels: { ttl: '1h' }, annotations: { ttl: '2d' } })).toBe('in 24h');
    expect(await outcome({ labels: { ttl: '1h' }, annotations: { ttl: 'soon' } })).toBe('InvalidTTL');
    for (const ttl of ['9d', 'never'])
      expect(await outcome({ labels: { ttl } }, { maxAge: '30h', labels: {} })).toBe('in 6h');
  });

  test('leaves a system namespace alone unless it is named', async () => {
    for (const namespace of ['kube-system', 'podless-test', 'podless-other'])
      expect(await outcome({ labels: { ttl: '1h' } }, {}, namespace)).toBe('never');
    expect(await outcome({ labels: { ttl: '1h' } }, { namespaces: ['kube-system'] }, 'kube-system')).toBe('delete');
  });
});

describe('with no cluster', () => {
  test.each([ConfigMap, Namespace])(
    'the guard of a $kind takes only system:masters as able to delete it',
    async (kind) => {
      const hooks = deleteAfter({ kind, ttlKey: 'ttl' });
      const labelled = (labels) => ({ ...kind, metadata: { name: 'a', labels } });
      const expire = (groups) =>
        admit(hooks, labelled({ ttl: '9d' }), { oldObject: labelled({}), userInfo: { username: 'dev', groups } });
      expect(await expire(['system:masters'])).toMatchObject({ findings: [], assumptions: [], writes: [] });
      expect(await expire(['devs'])).toMatchObject({
        denials: [expect.stringContaining('you may not delete it')],
        assumptions: [expect.stringContaining('dev is not in system:masters')],
      });
    },
  );

  test('no other review is answered, and any other object needs a name', async () => {
    const kube = stubKube([]);
    const create = (kind, metadata) => kube.create({ ...kind, metadata });
    await expect(create({ apiVersion: 'authentication.k8s.io/v1', kind: 'TokenReview' }, {})).rejects.toThrow(
      'cannot be answered',
    );
    await expect(create(ConfigMap, { namespace: 'a' })).rejects.toThrow('name or generateName is required');
    expect((await create(ConfigMap, { namespace: 'a', generateName: 'c-' })).metadata.name).toMatch(/^c-\w{5}$/);
  });
});

test.each([
  [secureDefaults, { runAsuser: 1 }, 'did you mean "runAsUser"'],
  [secureDefaults, { runAsUser: 0 }, 'runAsUser: expected a user ID'],
  [secureDefaults, { skip: ['seccomp'] }, 'skip.0: expected runAsNonRoot'],
  [defaultRequests, {}, 'expected an amount for cpu'],
  [defaultRequests, { memory: '128m' }, 'memory: expected an amount such as 128Mi'],
  [defaultRequests, { cpu: '1 core' }, 'cpu: expected an amount'],
  [resolveDigests, {}, 'registries: expected a list'],
  ...['acme', '*.example.com', 'ghcr.io/acme/web:1', 'a:b@ghcr.io', 'ftp://ghcr.io', 'ghcr.io:99999', ''].map(
    (entry) => [resolveDigests, { registries: [entry] }, 'registries.0: expected a registry'],
  ),
  [namespaceObjects, undefined, 'expected an object of options'],
  [namespaceObjects, { objects: () => [] }, 'kinds: expected a list'],
  [namespaceObjects, { objects: [settings, settings] }, 'the same kind and name'],
  [namespaceObjects, { objects: [configMap('a', 'b')] }, 'unknown key "namespace"'],
  [namespaceObjects, { objects: [{ ...Namespace, metadata: { name: 'a' } }] }, 'in a namespace'],
  [namespaceObjects, { objects: [{ ...PersistentVolumeClaim, metadata: { name: 'a' } }] }, 'cannot be kept'],
  [
    namespaceObjects,
    { objects: [settings], namespaceSelector: { matchLabel: { a: 'b' } } },
    'namespaceSelector: expected labels',
  ],
  [namespaceObjects, { objects: [settings], namespaces: ['team-*'] }, 'not a pattern'],
  [syncAcrossNamespaces, { source }, 'expected namespaces or namespaceSelector'],
  [
    syncAcrossNamespaces,
    { source: { ...source, ...NetworkPolicy }, namespaces: ['a'] },
    'source.kind: expected Secret, ConfigMap',
  ],
  [deleteAfter, { kind: Job }, 'expected ttlKey, maxAge or both'],
  [deleteAfter, { kind: Job, maxAge: '7 days', labels: {} }, 'maxAge: expected seconds'],
  [deleteAfter, { kind: Job, maxAge: '7d', labels: undefined }, 'stands for all objects'],
  [deleteAfter, { kind: Job, maxAge: '7d', label: { a: 'b' } }, 'did you mean "labels"'],
  [deleteAfter, { kind: { apiVersion: 'example.com/v1', kind: 'Site' }, ttlKey: 'ttl' }, 'kind.plural: expected'],
])('bad options are refused (%#)', (factory, options, message) => {
  expect(() => factory(options)).toThrow(`${factory.name}: `);
  expect(() => factory(options)).toThrow(message);
});
