import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { Lease } from '../../lib/kube/kinds.ts';
import { acquireLease, requestsFor } from '../../lib/kube/lease.ts';
import { underLease } from '../../lib/kube/run.ts';
import { checkRuns } from '../../lib/operations/check-runs.ts';
import { withReconcileState } from '../../lib/status/manifests.ts';
import { createNamespace, uniqueName } from '../support/objects.ts';
import { testRun } from '../support/run.ts';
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

  describe.each([600, -600])('with a clock that is %i s off', (seconds) => {
    const skewed = () => new Date(Date.now() + seconds * 1000);

    test('expires on time after its holder is killed, however often others ask for it', async () => {
      const spec = {
        holderIdentity: 'killed',
        leaseDurationSeconds: 3,
        renewTime: skewed().toISOString().replace('Z', '000Z'),
      };
      await client.create({ apiVersion: Lease.apiVersion, kind: 'Lease', metadata: { name: 'l', namespace }, spec });
      const next = await acquireLease(client, { name: 'l', namespace, waitMs: 30_000, request: 'handover' });
      expect(next.previousHolderDied).toBe(true);
      await next.release();
    });

    test("records a run, and doctor judges it, by the API server's", async () => {
      const run = testRun(client, { name: uniqueName('shop') });
      const target = { name: 'reconcile', namespace: await createNamespace(client, `podless-${run.settings.name}`) };
      const earlier = new Date(Date.now() - 1_200_000).toISOString();
      const realNow = Date.now();
      vi.useFakeTimers({ toFake: ['Date'], now: skewed() });
      onTestFinished(() => void vi.useRealTimers());
      await underLease(run, target, async () => ({ failures: [] }));
      const { annotations } = (await client.get(Lease, target)).metadata;
      expect(Math.abs(Date.parse(annotations['podless.dev/last-success']) - realNow)).toBeLessThan(120_000);
      await client.patch(Lease, target, { metadata: { annotations: { 'podless.dev/last-success': earlier } } });
      expect(JSON.stringify(await checkRuns({ run }))).toMatch(/has stopped: its last good run was 2[0-2] min ago/);
      expect(await withReconcileState(client, run.settings.name, {})).toMatchObject({ staleSince: earlier });
    });

    test('is not taken from a live holder, who sees the request', async () => {
      const target = { name: 'l', namespace };
      const first = await acquireLease(client, target);
      await client.patch(Lease, target, { spec: { renewTime: skewed().toISOString().replace('Z', '000Z') } });
      vi.useFakeTimers({ toFake: ['Date'], now: skewed() });
      expect(await acquireLease(client, { ...target, request: 'handover' })).toBeUndefined();
      onTestFinished(() => void vi.useRealTimers());
      vi.useRealTimers();
      expect(await requestsFor(client, target)).toEqual(['handover']);
      await first.release();
    });
  });

  test('has one run waiting as the next, and the others give up at once', async () => {
    const options = { name: 'l', namespace, waitMs: 60_000, request: 'next' };
    const first = await acquireLease(client, options);
    const waiting = acquireLease(client, options);
    await expect.poll(() => requestsFor(client, options)).toEqual(['next']);
    expect(await acquireLease(client, options)).toBeUndefined();
    await first.release();
    await (await waiting).release();
    expect(await requestsFor(client, options)).toEqual([]);
  });
});
