import { randomBytes } from 'node:crypto';
import { beforeEach, describe, expect, test } from 'vitest';
import * as z from 'zod';
import { ensureStateNamespace, readStateNamespace } from '../../lib/kube/claim.ts';
import { ConfigMap } from '../../lib/kube/kinds.ts';
import { StateStore } from '../../lib/kube/state.ts';
import { createNamespace } from '../support/objects.ts';
import { client, isWrite, namespace, proxy, useProxiedCluster } from './proxied.ts';

const cluster = useProxiedCluster();

describe('stored state', () => {
  const format = { version: 1, schema: z.object({ text: z.string() }) };
  const large = () => ({ text: randomBytes(1_600_000).toString('base64') });
  let project;
  const open = (version = 1) => new StateStore(client, project, 'doc', { ...format, version });
  const stored = async () =>
    (await cluster.client.list(ConfigMap, { namespace: `podless-${project}`, metadataOnly: true })).length;

  beforeEach(async () => {
    project = namespace;
    await createNamespace(cluster.client, `podless-${project}`);
  });

  test('grows past one ConfigMap, shrinks again, and is not rewritten unchanged', async () => {
    const store = open();
    expect(await store.load()).toBeUndefined();
    const value = large();
    await store.save(value);
    expect(await stored()).toBe(3);
    expect((await open().load()).text === value.text).toBe(true);
    await store.save({ text: 'small' });
    expect(await stored()).toBe(1);
    proxy.reset();
    await store.save({ text: 'small' });
    expect(proxy.requests).toEqual([]);
  });

  test('a save that fails halfway leaves the old document whole', async () => {
    const store = open();
    const value = large();
    await store.save(value);
    proxy.inject(({ method }) => method === 'PUT', { code: 403 });
    await expect(store.save(large())).rejects.toThrow();
    expect((await open().load()).text === value.text).toBe(true);
  });

  test('a lost reply is no conflict, but a stale writer is', async () => {
    const [first, second] = [open(), open()];
    proxy.inject(isWrite, 'lose-reply');
    await first.save({ text: 'first' });
    await expect(second.save({ text: 'second' })).rejects.toMatchObject({ code: 409 });
    expect(await open().load()).toEqual({ text: 'first' });
  });

  test('a newer format or damage is an error, never an empty state', async () => {
    await open(2).save({ text: 'new' });
    await expect(open().load()).rejects.toThrow('from a newer release');
    await client.patch(
      ConfigMap,
      { name: 'doc', namespace: `podless-${project}` },
      { binaryData: { 'json.gz': 'AAAA' } },
    );
    await expect(open(2).load()).rejects.toThrow('is damaged');
  });
});

test('of stacks that claim a cluster together, one wins and keeps it', async () => {
  const stacks = ['a', 'b', 'c'];
  const results = await Promise.allSettled(stacks.map((stack) => ensureStateNamespace(client, namespace, stack)));
  const winners = stacks.filter((_stack, index) => results[index].status === 'fulfilled');
  expect(winners).toHaveLength(1);
  await expect(ensureStateNamespace(client, namespace, 'late')).rejects.toThrow(`by "${winners[0]}"`);
  expect((await readStateNamespace(client, namespace)).metadata.annotations).toEqual({
    'podless.dev/stack': winners[0],
  });
});
