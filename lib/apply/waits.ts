/** Waits for objects to become ready, by the same health rules as `status`. */
import { messageOf } from '../core/errors.ts';
import { poll } from '../core/poll.ts';
import { type Health, isHealthy } from '../health/index.ts';
import { type AnyObject, describeObject, groupKind, type KubeObject } from '../kube/objects.ts';
import { type Change, type ChangeSet, isUnfinished, objectOf, type Result } from './changes.ts';
import type { Inventory } from './inventory.ts';
import { hasFlag, isTrue } from './metadata.ts';
import { contentDigest, type Item, idOf, type Reference } from './plan.ts';
import { liveObjects, placeholderFor } from './references.ts';
import type { ApplyRun } from './run.ts';
import type { Target } from './targets.ts';

interface Wait {
  /** Names the object in the progress line. */
  name: string;
  read(): Promise<AnyObject | undefined>;
  /** When the wait began, which may be in an earlier run. */
  since: number;
  timeoutMs?: number;
  /** A hook's Pod must complete, and a hook that disappears has failed. */
  isHook?: boolean;
}

/** A wait that an item asks for. */
interface ItemWait extends Pick<Wait, 'read'> {
  object: KubeObject;
  place?: string;
  /** Its key in the inventory. */
  key: string;
  /** When this changes, the object is awaited again. */
  content: string;
}

interface Readiness {
  /** `pending` means that the run ended before the timeout did. An object that timed out may still become ready. */
  state: 'ready' | 'failed' | 'timed-out' | 'pending';
  reason: string;
}

const firstProgressMs = 1000;
const progressIntervalMs = 10_000;

export const referenceKey = (item: Item, { group, kind, namespace, name }: Reference): string =>
  `${item.name} awaits ${[group, kind, namespace, name].join('/')}`;

/** The waits for those of the item's `objects` that were applied, and for its `waitReadinessObjects`. */
export function waitsOf(run: ApplyRun, { entries }: Inventory, item: Item, objects: Target[]): ItemWait[] {
  const awaited = objects.filter(
    ({ manifest, result }) => manifest.awaited && result && result.action !== 'skipped' && !isUnfinished(result),
  );
  return [
    ...awaited.map((target) => ({
      object: target,
      place: target.manifest.place,
      key: idOf(target),
      content: `${target.manifest.digest} ${entries.get(idOf(target))?.metadata.uid}`,
      read: () => run.client.get(target, target.metadata),
    })),
    ...item.awaited.map((reference) => ({
      object: placeholderFor(reference),
      key: referenceKey(item, reference),
      content: contentDigest(item),
      read: async () => (await liveObjects(run, reference))[0],
    })),
  ];
}

/** Undefined when the object is ready, or once was: one that turns unhealthy later does not block the next runs. */
export async function waitOnce(
  run: ApplyRun,
  { waits, keyed }: Inventory,
  wait: ItemWait,
): Promise<Result | undefined> {
  const { object, key, read } = wait;
  const content = keyed(wait.content);
  const earlier = waits.get(key);
  const isSame = earlier?.of === content;
  if (run.dryRun || (isSame && earlier.ready)) return undefined;
  const state = isSame && !run.retry ? earlier : { of: content, since: Date.now(), ready: false };
  waits.set(key, state);
  const readiness = await waitUntilReady(run, { name: describeObject(object), read, since: state.since });
  state.ready = readiness.state === 'ready';
  return state.ready ? undefined : unreadyResult(readiness);
}

/** For `podless apply --wait`: waits for every object that is in place, and reports those that do not become ready. */
export async function waitForAll(run: ApplyRun, changes: ChangeSet, hookIds: Set<string>): Promise<void> {
  const since = Date.now();
  const byId = Map.groupBy(changes.sorted(), (change) => idOf(objectOf(change)));
  const waits = [...byId].map(async ([id, own]) => {
    const last = own.at(-1) as Change;
    if (hookIds.has(id) || own.some(isUnfinished) || last.action === 'deleted' || last.action === 'skipped') return;
    const object = objectOf(last);
    const read = () => run.client.get(object, object.metadata);
    const readiness = await waitUntilReady(run, { name: describeObject(object), read, since });
    if (readiness.state !== 'ready') changes.add(object, unreadyResult(readiness), last.place);
  });
  await Promise.all(waits);
}

/** Never rejects: a read that fails does not end the wait. */
export async function waitUntilReady(run: ApplyRun, wait: Wait): Promise<Readiness> {
  const { timeoutMs = run.settings.apply.waitSeconds * 1000, since, name } = wait;
  let logAt = Date.now() + firstProgressMs;
  let reason = '';
  const final = await poll(run.deadline.within(Math.max(0, since + timeoutMs - Date.now())), async () => {
    const seen = await check(run, wait).catch((error): Readiness => ({ state: 'pending', reason: messageOf(error) }));
    if (seen.state !== 'pending') return seen;
    reason = seen.reason;
    if (Date.now() < logAt) return undefined;
    logAt = Date.now() + progressIntervalMs;
    run.log.info(`waiting for ${name}: ${reason}`);
    return undefined;
  });
  if (final) return final;
  if (run.deadline.passed && Date.now() < since + timeoutMs) return { state: 'pending', reason };
  return { state: 'timed-out', reason: `not ready after ${timeoutMs / 1000} s: ${reason}` };
}

export const unreadyResult = ({ state, reason }: Readiness): Result =>
  state === 'pending'
    ? { action: 'waiting', message: `not ready yet: ${reason}` }
    : { action: 'failed', message: reason };

async function check(run: ApplyRun, { read, isHook }: Wait): Promise<Readiness> {
  const live = await run.limit(read);
  if (!live && isHook) return { state: 'failed', reason: 'it was deleted before it was seen to end' };
  if (!live) return { state: 'pending', reason: 'it does not exist' };
  const { status, reason } = healthByAnnotation(live) ?? (await run.healthOf(live));
  const mustComplete = groupKind(live) === 'Job.batch' || (isHook && groupKind(live) === 'Pod');
  const isReady = mustComplete ? status === 'Completed' : isHealthy(status) || status === 'Suspended';
  if (isReady) return { state: 'ready', reason };
  return { state: status === 'Failed' ? 'failed' : 'pending', reason };
}

function healthByAnnotation(object: KubeObject): Health | undefined {
  if (hasFlag(object, 'kluctl.io/validate-ignore')) return { status: 'Completed', reason: '' };
  const answer = object.metadata.annotations?.['kluctl.io/is-ready'];
  if (answer === undefined) return undefined;
  return { status: isTrue(answer) ? 'Completed' : 'Pending', reason: `kluctl.io/is-ready is ${answer}` };
}
