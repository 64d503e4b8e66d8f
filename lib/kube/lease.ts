import { randomUUID } from 'node:crypto';
import { Deadline } from '../core/deadline.ts';
import { poll } from '../core/poll.ts';
import type { KubeClient } from './client.ts';
import { hasCode, ignoring } from './errors.ts';
import { Lease } from './kinds.ts';
import type { ObjectName } from './objects.ts';

export interface LeaseOptions {
  name: string;
  namespace: string;
  /** How long to wait for another holder. Default: not at all. */
  waitMs?: number;
  /** How long a killed holder keeps others out. */
  durationSeconds?: number;
  /** While waiting, ask the holder to hand the Lease over. It sees the request through `isWanted`. */
  ask?: boolean;
}

export interface HeldLease {
  /** The Lease had expired: its last holder was killed, or lost the cluster, before it could release it. */
  previousHolderDied: boolean;
  /** Aborts when someone else may hold the Lease: stop writing. */
  lost: AbortSignal;
  /** Frees the Lease, and stores `annotations` on it. Never rejects: a Lease that cannot be freed expires. */
  release(annotations?: Record<string, string | undefined>): Promise<void>;
}

const defaultDurationSeconds = 20;
const pollMs = 150;

/** When someone last asked for the Lease. A request lapses, since the one who made it may be gone. */
const wantedAnnotation = 'podless.dev/wanted';
const wantedLifeMs = 6000;

const askedWithin = (lease: Lease | undefined, ms: number): boolean =>
  Date.parse(lease?.metadata.annotations?.[wantedAnnotation] ?? '') + ms > Date.now();

/** Whether another run is waiting for the holder to hand the Lease over. */
export const isWanted = async (client: KubeClient, target: ObjectName): Promise<boolean> =>
  askedWithin(await client.get(Lease, target), wantedLifeMs);

/** Frees a Lease at once. Only for a caller who knows that the holder is dead, having killed it. */
export async function breakLease(client: KubeClient, target: ObjectName): Promise<void> {
  await client.patch(Lease, target, { spec: { holderIdentity: null } }).catch(ignoring(404));
}

/** Lease times need exactly six fractional digits. */
const now = (): string => new Date().toISOString().replace('Z', '000Z');

export function isHeld({ spec }: Lease): boolean {
  const expiry = Date.parse(spec?.renewTime ?? '') + (spec?.leaseDurationSeconds ?? 0) * 1000;
  return Boolean(spec?.holderIdentity) && expiry > Date.now();
}

/** Takes the Lease and keeps renewing it. Undefined when someone else holds it. */
export function acquireLease(client: KubeClient, options: LeaseOptions): Promise<HeldLease | undefined> {
  const holder = randomUUID();
  const timeout = client.api.deadline.within(options.waitMs ?? 0);
  return poll(timeout, () => tryToAcquire(client, options, holder), { intervalMs: pollMs });
}

async function tryToAcquire(client: KubeClient, options: LeaseOptions, holder: string): Promise<HeldLease | undefined> {
  const { name, namespace, durationSeconds = defaultDurationSeconds } = options;
  const live = await client.get(Lease, { name, namespace });
  if (live && isHeld(live)) {
    if (options.ask && !askedWithin(live, wantedLifeMs / 3)) {
      live.metadata.annotations = { ...live.metadata.annotations, [wantedAnnotation]: now() };
      await client.replace(live).catch(ignoring(409));
    }
    return undefined;
  }
  delete live?.metadata.annotations?.[wantedAnnotation];
  const wanted: Lease = {
    apiVersion: Lease.apiVersion,
    kind: Lease.kind,
    metadata: live?.metadata ?? { name, namespace },
    spec: {
      holderIdentity: holder,
      leaseDurationSeconds: durationSeconds,
      acquireTime: now(),
      renewTime: now(),
      leaseTransitions: ((live?.spec?.leaseTransitions ?? -1) + 1) % 2 ** 31,
    },
  };
  const taken = await (live ? client.replace(wanted) : client.create(wanted)).catch(ignoring(409));
  // A retry after a lost reply conflicts with our own write.
  const current = taken ?? (await client.get(Lease, { name, namespace }));
  if (current?.spec?.holderIdentity !== holder) return undefined;
  return { ...keepRenewing(client, current, holder), previousHolderDied: Boolean(live?.spec?.holderIdentity) };
}

function keepRenewing(client: KubeClient, lease: Lease, holder: string): Pick<HeldLease, 'lost' | 'release'> {
  const durationMs = (lease.spec?.leaseDurationSeconds ?? defaultDurationSeconds) * 1000;
  const lost = new AbortController();
  const lose = (): void => lost.abort(new Error(`lost the Lease ${lease.metadata.name}`));

  const editIfOurs = (edit: (live: Lease) => void): Promise<Lease> =>
    client.with({ deadline: new Deadline(durationMs / 4) }).update(Lease, lease.metadata, (live) => {
      if (live.spec?.holderIdentity === holder) edit(live);
      else lose();
    });

  // The holder stops after four fifths of the duration, which allows for clock skew.
  const expireFrom = (renewed: Lease): NodeJS.Timeout =>
    setTimeout(lose, Math.max(0, Date.parse(renewed.spec?.renewTime ?? '') + durationMs * 0.8 - Date.now())).unref();
  let expiry = expireFrom(lease);

  const renewal = setInterval(async () => {
    try {
      const renewed = await editIfOurs(({ spec }) => Object.assign(spec ?? {}, { renewTime: now() }));
      clearTimeout(expiry);
      expiry = expireFrom(renewed);
    } catch (error) {
      if (hasCode(error, 404)) lose();
    }
  }, durationMs / 4).unref();
  lost.signal.addEventListener('abort', () => clearInterval(renewal));

  return {
    lost: lost.signal,
    async release(annotations) {
      clearInterval(renewal);
      clearTimeout(expiry);
      await editIfOurs((live) => {
        live.spec = { ...live.spec, holderIdentity: undefined };
        live.metadata.annotations = { ...live.metadata.annotations, ...annotations } as Record<string, string>;
      }).catch(() => {});
    },
  };
}
