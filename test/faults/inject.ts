import { setTimeout as sleep } from 'node:timers/promises';
import { digest } from '../../lib/core/digest.ts';
import type { Fault, Seen } from '../support/proxy.ts';

/** Numbers in [0, 1) by subject, so that a seed means the same whichever of two concurrent requests comes first. */
export function seededRandom(seed: number) {
  const draws = new Map<string, number>();
  return (subject: string) => {
    draws.set(subject, (draws.get(subject) ?? 0) + 1);
    return Number.parseInt(digest(`${seed} ${subject} ${draws.get(subject)}`, 8), 16) / 2 ** 32;
  };
}

/** The function that made a request, by its service account's token. */
export function callerOf({ headers }: Seen): string | undefined {
  const claims = headers.authorization?.split('.')[1];
  return claims && JSON.parse(Buffer.from(claims, 'base64url').toString()).sub.split(':').at(-1);
}

const anyRequest = ['429', '500', '503', 'reset', 'cut', 'lose-reply', 'slow', 'slow', 'stall'];
const faultRate = 0.12;
const killRate = 0.02;
const killAfterWriteRate = 0.06;

const pick = (choices: string[], chance: number) => choices[Math.floor(chance * choices.length)];

/** A proxy's `fault`, for one round. `kill` ends a function at once; `counts` tallies what was injected. */
export function randomFaults(
  random,
  kill: (name: string) => Promise<void> | undefined,
  counts: Record<string, number>,
) {
  const outages = new Map<string, string | undefined>();

  /** Retries hide a single fault, so some reads fail for the whole round. A validator makes few, so its do often. */
  function outageOf(subject: string): string | undefined {
    if (!outages.has(subject)) {
      const isOut = subject.includes(' GET ') && random(`outage ${subject}`) < (/^validate/.test(subject) ? 0.5 : 0.02);
      outages.set(subject, isOut ? pick(['410', '501', 'reset'], random(`of ${subject}`)) : undefined);
    }
    return outages.get(subject);
  }

  function choose(caller: string, { method, url }: Seen): string | undefined {
    const subject = `${caller} ${method} ${url.split('?')[0]}`;
    const isRead = method === 'GET';
    if (random(`kill ${subject}`) < (isRead ? killRate : killAfterWriteRate) && kill(caller)) return 'kill';
    const choices = [...anyRequest, ...(isRead ? ['410'] : ['409', 'lose-reply'])];
    return outageOf(subject) ?? (random(subject) < faultRate ? pick(choices, random(`which ${subject}`)) : undefined);
  }

  return async (seen: Seen): Promise<Fault | undefined> => {
    const caller = callerOf(seen);
    const choice = caller && choose(caller, seen);
    if (choice) counts[choice] = (counts[choice] ?? 0) + 1;
    // A killed function's request goes on to the server, so a write takes effect with nobody left to record it.
    if (!choice || choice === 'kill') return undefined;
    if (choice === 'slow') return sleep(300, undefined);
    return Number(choice) ? { code: Number(choice) } : (choice as Fault);
  };
}
