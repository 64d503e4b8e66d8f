/** What a watch compares: a delta is what the cluster shows of an object, and an entry is what the hook was told. */
import { digest } from '../../core/digest.ts';
import { isSecret } from '../../core/redact.ts';
import type { KeyDigest } from '../../kube/digest-key.ts';
import type { AnyObject, KubeObject, ObjectName } from '../../kube/objects.ts';
import type { Retry } from '../queue/backoff.ts';

/** One observation of one object, from a list or a watch event. */
export interface Delta {
  key: string;
  /** Absent when the object is deleted and its last state is unknown. */
  object?: AnyObject;
  /** The object was deleted, or has left the selection. */
  deleted?: boolean;
  /** That of the list or the event, if there was one. */
  resourceVersion?: string;
  /** By `clockMs`. */
  observedAt: number;
  /** The result of the hook's `fingerprint`. */
  fingerprint?: Fingerprint | Error;
}

/** A value that is kept to detect change. `unknown` equals nothing, so the next comparison finds a change. */
export type Fingerprint = { type: 'text' | 'digest' | 'keyed'; value: string } | { type: 'unknown' };

/** What a Deleted can say of an object whose last state was not observed. */
export interface Tombstone {
  uid: string;
  /** Packed by `encodeLabels`, since many thousands of strings load far quicker than as many records. */
  labels?: string;
  fingerprint?: Fingerprint;
}

export type Phase =
  /** An Added or a Deleted is to be delivered. If a run was killed, the hook may have handled it already. */
  | { type: 'pending' }
  | { type: 'handled'; resourceVersion: string }
  /** The hook has handled Deleted and called `requeueAfter`, so it gets another Deleted at `dueAt`. */
  | { type: 'finalizing' };

export interface Entry extends Tombstone {
  /** `namespace/name`, or the name alone. */
  key: string;
  phase: Phase;
  /** Earlier objects of the same name, whose Deleted is still to be delivered. */
  predecessors?: Tombstone[];
  /** Of the objects that it owns. */
  owned?: Fingerprint;
  /** The generation that was last handled. Kept only with `generationChanged`. */
  generation?: number;
  /** When to call the hook again even if nothing changes. */
  dueAt?: number;
  retry?: Retry & {
    /** Identifies the state on which the hook failed. Any other state is tried at once. */
    state: string;
    /** The failure blocks the hook's named queue. */
    blocks?: boolean;
  };
}

export const keyOf = ({ metadata: { namespace, name } }: Pick<KubeObject, 'metadata'>): string =>
  namespace ? `${namespace}/${name}` : name;

export function nameOf(key: string): ObjectName {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { name: key.slice(slash + 1), namespace: key.slice(0, slash) };
}

export const handledVersion = ({ phase }: Entry): string | undefined =>
  phase.type === 'handled' ? phase.resourceVersion : undefined;

/** An object without a resourceVersion cannot be compared later, so it stays pending. */
export const handledPhase = ({ metadata: { resourceVersion } }: KubeObject): Phase =>
  resourceVersion ? { type: 'handled', resourceVersion } : { type: 'pending' };

const maxTextLength = 1024;

/** A long text, or a Secret's, is kept only as a keyed digest. */
export async function toFingerprint(
  text: string,
  object: AnyObject,
  key: () => Promise<KeyDigest>,
): Promise<Fingerprint> {
  if (text.length <= maxTextLength && !isSecret(object)) return { type: 'text', value: text };
  return { type: 'keyed', value: (await key())(digest(`${object.metadata.uid}${text}`)) };
}

export const fingerprintOf = ({ fingerprint }: Delta): Fingerprint | undefined =>
  fingerprint instanceof Error ? undefined : fingerprint;

export function isSameFingerprint(a: Fingerprint | undefined, b: Fingerprint | undefined): boolean {
  if (a?.type === 'unknown' || b?.type === 'unknown') return false;
  return a?.type === b?.type && a?.value === b?.value;
}
