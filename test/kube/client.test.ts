import { describe, expect, test } from 'vitest';
import { Deadline } from '../../lib/core/deadline.ts';
import { UnknownKindError } from '../../lib/kube/errors.ts';
import { ConfigMap } from '../../lib/kube/kinds.ts';
import { configMap, crd, pod } from '../support/objects.ts';
import { any, client, isWrite, namespace, proxy, useProxiedCluster } from './proxied.ts';

useProxiedCluster();

describe('objects', () => {
  test('an absent object is undefined, but an unknown kind is an error', async () => {
    expect(await client.get(ConfigMap, { name: 'absent', namespace })).toBeUndefined();
    const unknown = { apiVersion: 'nowhere.example/v1', kind: 'Thing' };
    await expect(client.get(unknown, { name: 'a', namespace })).rejects.toThrow(UnknownKindError);
    await expect(
      client.get({ ...unknown, plural: 'things', namespaced: true }, { name: 'a', namespace }),
    ).rejects.toThrow(UnknownKindError);
    await expect(client.list(unknown)).rejects.toThrow(UnknownKindError);
  });

  test('a kind that comes later is found, and its int64 values keep every digit', async () => {
    const kind = { apiVersion: 'example.com/v1', kind: 'Late' };
    expect(await client.served(kind)).toBeUndefined();
    await client.create(crd('Late'));
    await expect.poll(() => client.served(kind)).toMatchObject({ plural: 'lates', subresources: ['status'] });
    await client.create({ ...kind, metadata: { name: 'a', namespace }, spec: { big: 9223372036854775807n } });
    await client.update(kind, { name: 'a', namespace }, (late) => {
      late.spec.other = 1;
    });
    expect((await client.list(kind))[0].spec).toEqual({ big: 9223372036854775807n, other: 1 });
  });

  test.each(['', '..', 'a/b', '../secrets/x'])('the name %j cannot change the path', async (name) => {
    await expect(client.delete(ConfigMap, { name, namespace })).rejects.toThrow('is not a name');
    expect(proxy.requests).toEqual([]);
  });

  test('a wrong UID deletes nothing, and neither does a dry run', async () => {
    const { metadata } = await client.create(configMap('kept', namespace));
    await expect(client.delete(ConfigMap, { name: 'kept', namespace, uid: 'another' })).rejects.toMatchObject({
      code: 409,
    });
    expect(await client.with({ dryRun: true }).delete(ConfigMap, { name: 'kept', namespace })).toBe(true);
    expect(await client.delete(ConfigMap, { name: 'kept', namespace, uid: metadata.uid })).toBe(true);
    expect(await client.delete(ConfigMap, { name: 'kept', namespace })).toBe(false);
  });

  test("errors do not quote a Secret's value", async () => {
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 's', namespace },
      stringData: { pin: 73519284 },
    };
    const error = await client.apply(secret).catch((failure) => failure);
    expect(error.message).toContain('expected string');
    expect(error.message).not.toContain('73519284');
  });

  test('an apply keeps every character', async () => {
    const data = { text: 'a \u2028 b \u2029 c \u0085 d \u007f\u009f\ufeff\uffff 😀 \0 \\u2028' };
    expect((await client.apply(configMap('text', namespace, data))).data).toEqual(data);
  });

  test('warnings are passed on', async () => {
    const warnings = [];
    await client.with({ onWarning: (text) => warnings.push(text) }).create({ ...configMap('w', namespace), dätä: {} });
    expect(warnings).toEqual(['unknown field "dätä"']);
  });
});

describe('lists', () => {
  test('follow every page, and start again when the snapshot expires', async () => {
    await Promise.all([1, 2, 3, 4, 5].map((n) => client.create(configMap(`c${n}`, namespace))));
    proxy.inject(({ url }) => url.includes('continue='), { code: 410 });
    const listed = await client.list(ConfigMap, { namespace, pageSize: 2 });
    expect(listed.map(({ kind, metadata }) => `${kind} ${metadata.name}`)).toEqual(
      [1, 2, 3, 4, 5].map((n) => `ConfigMap c${n}`),
    );
  });

  test.each([{ code: 403 }, { code: 404 }, { code: 200, body: {} }])(
    'are never empty after a failure: %j',
    async (fault) => {
      proxy.inject(any, fault);
      await expect(client.list(ConfigMap, { namespace })).rejects.toThrow();
    },
  );
});

describe('retries', () => {
  test.each(['reset', 'cut', 'stall', { code: 500 }, { code: 503 }, { code: 429 }])(
    'a read survives %j',
    async (fault) => {
      proxy.inject(any, fault, 2);
      expect(await client.with({ stallMs: 1000 }).list(ConfigMap, { namespace })).toEqual([]);
      expect(proxy.requests.length).toBeGreaterThanOrEqual(3);
    },
  );

  test('Retry-After is waited for', async () => {
    const times = [];
    proxy.fault = () => (times.push(Date.now()) === 1 ? { code: 429, headers: { 'retry-after': '1' } } : undefined);
    await client.list(ConfigMap, { namespace });
    expect(times[1] - times[0]).toBeGreaterThanOrEqual(1000);
  });

  test('they end, and a refusal is not retried', async () => {
    proxy.inject(any, { code: 503 }, 100);
    await expect(client.list(ConfigMap)).rejects.toMatchObject({ code: 503 });
    proxy.inject(any, { code: 422 }, 100);
    await expect(client.list(ConfigMap)).rejects.toMatchObject({ code: 422 });
    expect(proxy.requests).toHaveLength(5 + 1);
  });

  test('a socket that died while idle is replaced', async () => {
    await client.list(ConfigMap, { namespace });
    proxy.dropConnections();
    expect((await client.apply(configMap('after', namespace))).metadata.uid).toBeDefined();
  });

  test('a create with generateName is not sent twice', async () => {
    proxy.inject(isWrite, 'lose-reply');
    await expect(client.create(pod(undefined, namespace, {}, { generateName: 'once-' }))).rejects.toThrow('failed');
    expect(proxy.writes()).toHaveLength(1);
  });

  test('the deadline ends a stalled request', async () => {
    proxy.inject(any, 'stall', 100);
    await expect(client.with({ deadline: new Deadline(200) }).list(ConfigMap)).rejects.toThrow('out of time');
  });
});

describe('read-modify-write', () => {
  test('loses no concurrent edit, and skips a write that changes nothing', async () => {
    await client.create(configMap('count', namespace, { n: '0' }));
    const target = { name: 'count', namespace };
    const add = (map) => ({ ...map, data: { n: String(Number(map.data.n) + 1) } });
    await Promise.all([1, 2, 3, 4].map(() => client.update(ConfigMap, target, add)));
    proxy.reset();
    expect((await client.update(ConfigMap, target, () => {})).data.n).toBe('4');
    expect(proxy.writes()).toEqual([]);
  });

  test('is bounded, and names a missing object', async () => {
    await client.create(configMap('busy', namespace));
    proxy.inject(isWrite, { code: 409 }, 100);
    const edit = (map) => ({ ...map, data: { a: 'b' } });
    await expect(client.update(ConfigMap, { name: 'busy', namespace }, edit)).rejects.toMatchObject({ code: 409 });
    await expect(client.update(ConfigMap, { name: 'gone', namespace }, edit)).rejects.toThrow(
      `ConfigMap ${namespace}/gone not found`,
    );
  });
});
