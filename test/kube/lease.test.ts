import { describe, expect, test } from 'vitest';
import { acquireLease } from '../../lib/kube/lease.ts';
import { any, client, isWrite, namespace, proxy, useProxiedCluster } from './proxied.ts';

const cluster = useProxiedCluster();

describe('a Lease', () => {
  test('has one holder at a time, and is free once released', async () => {
    const options = { name: 'l', namespace };
    const held = (await Promise.all([1, 2, 3, 4].map(() => acquireLease(client, options)))).filter(Boolean);
    expect(held).toHaveLength(1);
    await held[0].release();
    const next = await acquireLease(client, options);
    expect(next.previousHolderDied).toBe(false);
    await next.release();
  });

  test('is taken despite a lost reply', async () => {
    proxy.inject(isWrite, 'lose-reply');
    const held = await acquireLease(client, { name: 'l', namespace });
    expect(held).toBeDefined();
    await held.release();
  });

  test('passes on when its holder is cut off, and the holder knows first', async () => {
    const first = await acquireLease(client, { name: 'l', namespace, durationSeconds: 2 });
    proxy.inject(any, 'reset', 1000);
    const second = await acquireLease(cluster.client, { name: 'l', namespace, waitMs: 30_000 });
    expect(second.previousHolderDied).toBe(true);
    expect(first.lost.aborted).toBe(true);
    await second.release();
  });
});
