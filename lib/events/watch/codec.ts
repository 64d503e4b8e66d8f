/** The stored form of a checkpoint, format 1. Every later release must be able to read it. */
import * as z from 'zod/mini';
import type { KubeObject } from '../../kube/objects.ts';
import { type Retry, retrySchema } from '../queue/backoff.ts';
import { type Entry, type Fingerprint, handledVersion, type Phase, type Tombstone } from './entry.ts';

interface StoredTombstone {
  uid: string;
  /** As in `app=web,tier=data`. */
  labels?: string;
  /** The fingerprint: `=` and its text, `$` and its keyed digest, `#` and a plain one from release 0.1, or `?` when it is unknown. */
  print?: string;
}

export interface StoredEntry extends StoredTombstone {
  key: string;
  /** The handled resourceVersion. Empty means finalizing if `due` is set, and pending if not. */
  version: string;
  earlier?: StoredTombstone[];
  /** A digest, or `?` when it is unknown. */
  owned?: string;
  generation?: number;
  due?: number;
  retry?: Retry & { state: string; holds?: boolean };
}

// Checked by hand, since a schema is slow for many thousands of entries.
const isStoredEntry = (entry: Partial<StoredEntry> | null): boolean =>
  typeof entry?.key === 'string' && typeof entry.uid === 'string' && typeof entry.version === 'string';

const schema = z.object({
  hook: z.string(),
  /** Links the segments of the journal to the base document, and to each other. */
  epoch: z.string(),
  /** In a sealed segment: the epoch of the one that follows it. */
  next: z.optional(z.string()),
  head: z.object({
    kind: z.optional(z.object({ apiVersion: z.string(), kind: z.string() })),
    /** A digest of the filters that selected the entries. */
    selection: z.optional(z.string()),
    /** The deployed content for which `synchronize` last succeeded. */
    synchronized: z.optional(z.string()),
    /** Of `synchronize`. */
    retry: z.optional(retrySchema),
  }),
  entries: z.custom<StoredEntry[]>((entries) => Array.isArray(entries) && entries.every(isStoredEntry)),
  removed: z.array(z.string()),
});

export const format = { version: 1, schema };
export type CheckpointDocument = z.output<typeof schema>;
export type Head = CheckpointDocument['head'];

export const encodeLabels = ({ metadata: { labels } }: KubeObject): string | undefined =>
  Object.entries(labels ?? {})
    .map(([key, value]) => `${key}=${value}`)
    .join() || undefined;

export const decodeLabels = (text: string): Record<string, string> =>
  Object.fromEntries(text.split(',').map((label) => label.split('=')));

function encodeFingerprint(fingerprint: Fingerprint | undefined, digestPrefix: string): string | undefined {
  if (!fingerprint) return undefined;
  if (fingerprint.type === 'unknown') return '?';
  return { text: '=', keyed: '$', digest: digestPrefix }[fingerprint.type] + fingerprint.value;
}

function decodeFingerprint(text: string | undefined, digestPrefix: string): Fingerprint | undefined {
  if (text === undefined) return undefined;
  if (text === '?') return { type: 'unknown' };
  if (text.startsWith('=')) return { type: 'text', value: text.slice(1) };
  if (text.startsWith('$')) return { type: 'keyed', value: text.slice(1) };
  return { type: 'digest', value: text.slice(digestPrefix.length) };
}

export const hasPlainDigest = ({ print, earlier = [] }: Pick<StoredEntry, 'print' | 'earlier'>): boolean =>
  Boolean(print?.startsWith('#')) || earlier.some(hasPlainDigest);

const encodeTombstone = ({ uid, labels, fingerprint }: Tombstone): StoredTombstone => ({
  uid,
  labels,
  print: encodeFingerprint(fingerprint, '#'),
});

const decodeTombstone = ({ uid, labels, print }: StoredTombstone): Tombstone => ({
  uid,
  labels,
  fingerprint: decodeFingerprint(print, '#'),
});

function decodePhase({ version, due }: StoredEntry): Phase {
  if (version !== '') return { type: 'handled', resourceVersion: version };
  return { type: due === undefined ? 'pending' : 'finalizing' };
}

export function encodeEntry(entry: Entry): StoredEntry {
  const { key, uid, labels, fingerprint, predecessors, owned, dueAt, retry } = entry;
  return {
    key,
    uid,
    labels,
    print: encodeFingerprint(fingerprint, '#'),
    version: handledVersion(entry) ?? '',
    earlier: predecessors?.map(encodeTombstone),
    owned: encodeFingerprint(owned, ''),
    generation: entry.generation,
    due: dueAt,
    retry: retry && { failures: retry.failures, at: retry.at, state: retry.state, holds: retry.blocks },
  };
}

export function decodeEntry(stored: StoredEntry): Entry {
  const { key, uid, labels, print, earlier, owned, due, retry } = stored;
  return {
    key,
    uid,
    labels,
    fingerprint: decodeFingerprint(print, '#'),
    phase: decodePhase(stored),
    predecessors: earlier?.map(decodeTombstone),
    owned: decodeFingerprint(owned, ''),
    generation: stored.generation,
    dueAt: due,
    retry: retry && { failures: retry.failures, at: retry.at, state: retry.state, blocks: retry.holds },
  };
}
