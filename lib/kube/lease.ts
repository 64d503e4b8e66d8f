/** Leases that depend on no client's clock: the API server stamps each renewal, and says what time it is. */
import { randomUUID } from 'node:crypto';
import { clockMs, Deadline } from '../core/deadline.ts';
import { parseJson } from '../core/json.ts';
import { poll } from '../core/poll.ts';
import type { KubeClient } from './client.ts';
import { objectPath } from './discovery.ts';
import { hasCode, ignoring } from './errors.ts';
import { Lease } from './kinds.ts';
import type { ObjectName } from './objects.ts';
import { readBody } from './transport.ts';

/**
 * What a waiting run tells the holder. `handover` asks it to stop. `next` only says that a run is waiting, and since one
 * is enough, a run that finds another waiting gives up at once.
 */
export type Request = 'handover' | 'next';

export interface LeaseOptions {
  name: string;
  namespace: string;
  labels?: Record<string, string>;
  /** How long to wait for another holder. Default: not at all. */
  waitMs?: number;
  /** How long a killed holder keeps others out. */
  durationSeconds?: number;
  /** The holder sees it through `requestsFor`. */
  request?: Request;
}

export interface HeldLease {
  /** The Lease had expired: its last holder was killed, or lost the cluster, before it could release it. */
  previousHolderDied: boolean;
  /** Aborts when someone else may hold the Lease: stop writing. */
  lost: AbortSignal;
  /** The API server's time, to within a second. */
  now(): Date;
  /** Frees the Lease, and stores `annotations` on it. Never rejects: a Lease that cannot be freed expires. */
  release(annotations?: Record<string, string | undefined>): Promise<void>;
}

export interface Reading {
  lease: Lease;
  /** The API server's time. Like the times in managedFields, it is rounded down to a second. */
  now: number;
}

const defaultDurationSeconds = 20;
const pollMs = 150;
// A request has its own field manager, so that making one does not count as a renewal.
const holderManager = 'podless-lease';
const requestManager = 'podless-lease-request';

/** Each holds the time of the request and who made it. A request lapses, since that run may be gone. */
const requestAnnotations: Record<Request, string> = { handover: 'podless.dev/wanted', next: 'podless.dev/next' };
const requestLifeMs = 6000;

export async function readLease(client: KubeClient, { name, namespace }: ObjectName): Promise<Reading | undefined> {
  const path = objectPath(await client.resource(Lease), name, namespace);
  const reading = client.api.exchange({ path }, async (response) => {
    const lease = parseJson<Lease>(await readBody(response));
    const now = Date.parse(response.headers.date ?? '');
    if (Number.isNaN(now)) throw new Error('the answer has no Date header, which a Lease needs');
    return { lease, now };
  });
  return reading.catch(ignoring(404));
}

function renewedAt({ metadata, spec }: Lease): number {
  const renewal = metadata.managedFields?.find(({ fieldsV1 }) => 'f:renewTime' in Object(fieldsV1?.['f:spec']));
  return Date.parse(renewal?.time ?? spec?.renewTime ?? '');
}

function isHeld({ lease, now }: Reading): boolean {
  const { holderIdentity, leaseDurationSeconds = 0 } = lease.spec ?? {};
  return Boolean(holderIdentity) && now <= renewedAt(lease) + leaseDurationSeconds * 1000;
}

function liveRequest({ lease, now }: Reading, request: Request): { by?: string; ageMs: number } | undefined {
  const [time = '', by] = lease.metadata.annotations?.[requestAnnotations[request]]?.split(' ') ?? [];
  const ageMs = Math.abs(now - Date.parse(time));
  return ageMs < requestLifeMs ? { by, ageMs } : undefined;
}

/** The requests of the runs that are waiting for the Lease. */
export async function requestsFor(client: KubeClient, target: ObjectName): Promise<Request[]> {
  const reading = await readLease(client, target);
  return (['handover', 'next'] as const).filter((request) => reading && liveRequest(reading, request));
}

/** Frees a Lease at once. Only for a caller who knows that the holder is dead, having killed it. */
export async function breakLease(client: KubeClient, target: ObjectName): Promise<void> {
  await client.patch(Lease, target, { spec: { holderIdentity: null } }).catch(ignoring(404));
}

/** Lease times need exactly six fractional digits. */
const microTime = (ms: number): string => new Date(ms).toISOString().replace('Z', '000Z');

/** Takes the Lease and keeps renewing it. Undefined when someone else holds it. */
export async function acquireLease(base: KubeClient, options: LeaseOptions): Promise<HeldLease | undefined> {
  const { request, waitMs = 0 } = options;
  const client = base.with({ fieldManager: holderManager });
  const holder = randomUUID();
  const timeout = client.api.deadline.within(waitMs);
  const attempt = async (): Promise<HeldLease | 'give up' | undefined> => {
    const reading = await readLease(client, options);
    if (!reading || !isHeld(reading)) return take(client, options, holder, reading);
    // As the next run, it stops asking in good time, so that no other gives up on its account once it has gone.
    if (request === 'next' && timeout.remainingMs < requestLifeMs) return undefined;
    return request && makeRequest(client, reading, request, holder);
  };
  const result = await poll(timeout, attempt, { intervalMs: pollMs });
  return result === 'give up' ? undefined : result;
}

async function makeRequest(
  client: KubeClient,
  reading: Reading,
  request: Request,
  by: string,
): Promise<'give up' | undefined> {
  const earlier = liveRequest(reading, request);
  if (request === 'next' && earlier && earlier.by !== by) return 'give up';
  if (earlier && earlier.ageMs < requestLifeMs / 3) return undefined;
  const { lease, now } = reading;
  lease.metadata.annotations = {
    ...lease.metadata.annotations,
    [requestAnnotations[request]]: `${microTime(now)} ${by}`,
  };
  await client.with({ fieldManager: requestManager }).replace(lease).catch(ignoring(409));
  return undefined;
}

async function take(
  client: KubeClient,
  options: LeaseOptions,
  holder: string,
  reading?: Reading,
): Promise<HeldLease | undefined> {
  const { name, namespace, labels, durationSeconds = defaultDurationSeconds } = options;
  const { lease: live, now = Date.now() } = reading ?? {};
  for (const annotation of Object.values(requestAnnotations)) delete live?.metadata.annotations?.[annotation];
  const wanted: Lease = {
    apiVersion: Lease.apiVersion,
    kind: Lease.kind,
    metadata: { name, namespace, ...live?.metadata, labels: { ...live?.metadata.labels, ...labels } },
    spec: {
      holderIdentity: holder,
      leaseDurationSeconds: durationSeconds,
      acquireTime: microTime(now),
      renewTime: nextRenewTime(live, now),
      leaseTransitions: ((live?.spec?.leaseTransitions ?? -1) + 1) % 2 ** 31,
    },
  };
  const sentAt = clockMs();
  const taken = await (live ? client.replace(wanted) : client.create(wanted)).catch(ignoring(409));
  // A retry after a lost reply conflicts with our own write.
  const current = taken ?? (await client.get(Lease, { name, namespace }));
  if (current?.spec?.holderIdentity !== holder) return undefined;
  return {
    ...keepRenewing(client, current, sentAt),
    previousHolderDied: Boolean(live?.spec?.holderIdentity),
    now: () => new Date(renewedAt(current) + clockMs() - sentAt),
  };
}

/** It must differ from the last one, because the API server stamps only a write that changes the field. */
const nextRenewTime = (live: Lease | undefined, now: number): string =>
  microTime(now + Number(Date.parse(live?.spec?.renewTime ?? '') === now));

function keepRenewing(client: KubeClient, lease: Lease, takenAt: number): Pick<HeldLease, 'lost' | 'release'> {
  const { holderIdentity, acquireTime = '', leaseDurationSeconds = defaultDurationSeconds } = lease.spec ?? {};
  const durationMs = leaseDurationSeconds * 1000;
  const lost = new AbortController();
  const lose = (): void => lost.abort(new Error(`lost the Lease ${lease.metadata.name}`));

  const editIfOurs = (edit: (live: Lease) => void): Promise<Lease> =>
    client.with({ deadline: new Deadline(durationMs / 4) }).update(Lease, lease.metadata, (live) => {
      if (live.spec?.holderIdentity === holderIdentity) edit(live);
      else lose();
    });

  // The holder stops after four fifths of the duration, which leaves time for its last writes to land.
  const expireFrom = (sentAt: number): NodeJS.Timeout =>
    setTimeout(lose, Math.max(0, sentAt + durationMs * 0.8 - clockMs())).unref();
  let expiry = expireFrom(takenAt);

  const renewal = setInterval(async () => {
    const sentAt = clockMs();
    const renewTime = microTime(Date.parse(acquireTime) + sentAt - takenAt);
    try {
      await editIfOurs(({ spec }) => Object.assign(spec ?? {}, { renewTime }));
      clearTimeout(expiry);
      expiry = expireFrom(sentAt);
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
