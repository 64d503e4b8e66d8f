/** Looks for a Pod spec that gets a hook past its rules about the spec, by changing the fields that it read last. */
import { isRecord, type JsonRecord } from '../core/json.ts';

export interface Read {
  /** A list's index is `*`, as a rule is about all the items. */
  path: string[];
  value: unknown;
}

/** What a hook did with one spec. */
export interface Attempt {
  /** `denied` is for a reason other than the spec. */
  verdict: 'allowed' | 'denied' | 'spec-denied';
  message: string;
  /** The fields of the spec that it read, in order. */
  reads: Read[];
}

type Verdict = 'allowed' | 'denied' | undefined;

/** `value`, except that each field that code reads from it is added to `reads`. */
export function recordingReads<T>(value: T, reads: Read[], path: string[] = []): T {
  if (typeof value !== 'object' || value === null) return value;
  return new Proxy(value, {
    get(target, key) {
      const field: unknown = Reflect.get(target, key);
      if (typeof key === 'symbol' || typeof field === 'function') return field;
      if (Array.isArray(target)) return recordingReads(field, reads, [...path, '*']);
      // A container's name is read for the message, after the field that decided.
      if (key !== 'name' || field === undefined) reads.push({ path: [...path, key], value: field });
      return recordingReads(field, reads, [...path, key]);
    },
  });
}

function withField(parent: unknown, [key, ...rest]: string[], value: unknown): unknown {
  if (key === undefined) return value;
  if (Array.isArray(parent)) return parent.map((item) => withField(item, rest, value));
  if (!isRecord(parent)) return parent;
  const { [key]: old, ...others } = parent;
  const field = withField(old, rest, value);
  return field === undefined ? others : { ...parent, [key]: field };
}

const commonValues = [true, { example: 'example' }, false, [{}], 1, 65_534, 'example', 'RuntimeDefault'];

function valuesFor({ value }: Read, message: string): unknown[] {
  if (typeof value === 'object') return [undefined];
  if (value !== undefined) return [undefined, ...commonValues.filter((other) => typeof other === typeof value)];
  // A message often names the right value.
  const words = message.slice(-200).match(/\w+([./-]\w+)*/g) ?? [];
  return [...commonValues, ...new Set(words.slice(-12))];
}

const keyOf = ({ path }: Read): string => JSON.stringify(path);
const parentOf = (read?: Read): string => JSON.stringify(read?.path.slice(0, -1));

/** The last field that was read, and those just before it in the same object, as destructuring reads several at once. */
function suspectsOf({ reads }: Attempt): Read[] {
  const parent = parentOf(reads.at(-1));
  const siblings = reads.slice(reads.findLastIndex((read) => parentOf(read) !== parent) + 1);
  return [...new Map(siblings.toReversed().map((read) => [keyOf(read), read])).values()];
}

/** A hook that no longer reads the deciding field took an exemption, which may lead past its other rules too. */
function gotFurther(before: Attempt, after: Attempt, value: unknown): boolean {
  const [known, read] = [before, after].map(({ reads }) => new Set(reads.map(keyOf))) as [Set<string>, Set<string>];
  if (!read.has(keyOf(before.reads.at(-1) as Read))) return false;
  if (after.verdict !== 'spec-denied' || !read.isSubsetOf(known)) return true;
  // A message that only quotes the new value is the same rule's.
  return after.message !== before.message && !after.message.includes(String(value));
}

const maxAttempts = 100;

/**
 * What the hook says once no rule about the spec stops it, or undefined if no such spec is found near any of `starts`.
 * `attempt` runs the hook, and gives undefined if it fails.
 */
export async function verdictPastSpec(
  starts: JsonRecord[],
  attempt: (spec: JsonRecord) => Promise<Attempt | undefined>,
): Promise<Verdict> {
  let attempts = 0;

  async function tryField(spec: JsonRecord, last: Attempt, read: Read, changed: string[]): Promise<Verdict> {
    for (const value of valuesFor(read, last.message)) {
      if (++attempts > maxAttempts) break;
      const edited = withField(spec, read.path, value) as JsonRecord;
      const next = await attempt(edited);
      const verdict = next && gotFurther(last, next, value) && (await search(edited, next, [...changed, keyOf(read)]));
      if (verdict) return verdict;
    }
    return undefined;
  }

  async function search(spec: JsonRecord, last: Attempt, changed: string[]): Promise<Verdict> {
    if (last.verdict !== 'spec-denied') return last.verdict;
    let found: Verdict;
    // One suspect may be an exemption, so an allow counts only if no other leads to a denial.
    for (const read of suspectsOf(last).filter((each) => !changed.includes(keyOf(each)))) {
      found = (await tryField(spec, last, read, changed)) ?? found;
      if (found === 'denied') break;
    }
    return found;
  }

  for (const start of starts) {
    const first = await attempt(start);
    const verdict = first && (await search(start, first, []));
    if (verdict) return verdict;
  }
  return undefined;
}
