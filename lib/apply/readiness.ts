import { messageOf } from '../core/errors.ts';
import { poll } from '../core/poll.ts';
import { type Health, isHealthy } from '../health/index.ts';
import { type AnyObject, groupKind, type KubeObject } from '../kube/objects.ts';
import type { Step } from './changes.ts';
import { hasFlag, isTrue } from './crds/marks.ts';
import type { Pass } from './pass.ts';

export interface Wait {
  /** Names the object in the progress line. */
  subject: string;
  read(): Promise<AnyObject | undefined>;
  /** When the wait began, which may be in an earlier run. */
  since: number;
  timeoutMs?: number;
  /** A hook's Pod must end, and a hook that vanishes has failed. */
  isHook?: boolean;
}

export interface Readiness {
  /** `late` may still become ready. `pending` means that the run ended first. */
  state: 'ready' | 'failed' | 'late' | 'pending';
  reason: string;
}

const announceAfterMs = 1000;

function dictated(object: KubeObject): Health | undefined {
  if (hasFlag(object, 'kluctl.io/validate-ignore')) return { status: 'Completed', reason: '' };
  const answer = object.metadata.annotations?.['kluctl.io/is-ready'];
  if (answer === undefined) return undefined;
  return { status: isTrue(answer) ? 'Completed' : 'Pending', reason: `kluctl.io/is-ready is ${answer}` };
}

async function look(pass: Pass, { read, isHook }: Wait): Promise<Readiness> {
  const live = await pass.throttle.run(read);
  if (!live)
    return isHook
      ? { state: 'failed', reason: 'it was deleted before it was seen to end' }
      : { state: 'pending', reason: 'it does not exist' };
  const { status, reason } = dictated(live) ?? (await pass.judge(live));
  const mustEnd = groupKind(live) === 'Job.batch' || (isHook && groupKind(live) === 'Pod');
  const isReady = mustEnd ? status === 'Completed' : isHealthy(status) || status === 'Suspended';
  if (isReady) return { state: 'ready', reason };
  return { state: status === 'Failed' ? 'failed' : 'pending', reason };
}

/** Judges health as `status` does. A read that fails does not end the wait. */
export async function awaitReady(pass: Pass, wait: Wait): Promise<Readiness> {
  const { timeoutMs = pass.settings.apply.waitSeconds * 1000, since, subject } = wait;
  let announceAt = Date.now() + announceAfterMs;
  let reason = '';
  const settled = await poll(pass.deadline.within(Math.max(0, since + timeoutMs - Date.now())), async () => {
    const seen = await look(pass, wait).catch((error): Readiness => ({ state: 'pending', reason: messageOf(error) }));
    if (seen.state !== 'pending') return seen;
    reason = seen.reason;
    if (Date.now() < announceAt) return undefined;
    announceAt = Date.now() + 10 * announceAfterMs;
    pass.log.info(`waiting for ${subject}: ${reason}`);
    return undefined;
  });
  if (settled) return settled;
  const isLate = !pass.deadline.passed || Date.now() >= since + timeoutMs;
  return isLate
    ? { state: 'late', reason: `not ready after ${timeoutMs / 1000} s: ${reason}` }
    : { state: 'pending', reason };
}

export const unreadyStep = ({ state, reason }: Readiness): Step =>
  state === 'pending'
    ? { action: 'waiting', message: `not ready yet: ${reason}` }
    : { action: 'failed', message: reason };
