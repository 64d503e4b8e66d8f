/** When an object's time is up. Times are in milliseconds since 1970, and `Infinity` is never. */
import * as z from 'zod/mini';
import { type Duration, durationMs, type KubeObject } from '../../index.ts';

export interface Lifetime {
  /** A label or annotation that holds a duration since creation, such as `12h`, a day, or a time with its zone. */
  ttlKey?: string;
  /** The age at which an object is deleted at the latest. */
  maxAge?: Duration;
}

const maxLength = 40;

/** NaN for anything that is not a duration. */
export function msOf(duration: unknown): number {
  try {
    return String(duration).length > maxLength ? Number.NaN : durationMs(duration as Duration);
  } catch {
    return Number.NaN;
  }
}

/** NaN for a bad value. A day lasts to its end, in UTC. */
function timeOf(value: string, createdAt: number): number {
  if (z.iso.date().safeParse(value).success) return Date.parse(value) + durationMs('1d');
  // A label cannot hold a colon, so Kyverno writes a time without them.
  const time = value.replace(/T(\d\d)(\d\d)(\d\d)Z$/, 'T$1:$2:$3Z');
  return z.iso.datetime({ offset: true }).safeParse(time).success ? Date.parse(time) : createdAt + msOf(value);
}

export interface Expiry {
  at: number;
  /** What is wrong with the object's own time to live, which then does not count. */
  fault?: string;
}

export function expiryOf({ metadata }: KubeObject, { ttlKey, maxAge }: Lifetime): Expiry {
  const createdAt = metadata.creationTimestamp ? Date.parse(metadata.creationTimestamp) : Date.now();
  const latest = maxAge === undefined ? Number.POSITIVE_INFINITY : createdAt + durationMs(maxAge);
  const values = ttlKey ? [metadata.labels?.[ttlKey], metadata.annotations?.[ttlKey]] : [];
  const times = values.filter((value) => value !== undefined).map((value) => timeOf(value, createdAt));
  if (times.length === 0) return { at: latest };
  // If a label and an annotation disagree, the later one counts.
  const own = Math.max(...times);
  const fault = `${ttlKey} is ignored: expected a duration such as 12h or 7d, or a date such as 2030-01-31`;
  return Number.isNaN(own) ? { at: latest, fault } : { at: Math.min(own, latest) };
}
