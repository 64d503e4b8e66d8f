/** What an apply did to each object. */
import { messageOf } from '../core/errors.ts';
import { jsonEqual } from '../core/json.ts';
import { compareText } from '../core/text.ts';
import { type AnyObject, describeObject, type KubeObject, lastAppliedAnnotation } from '../kube/objects.ts';
import { tierOf } from './order.ts';

export const actions = [
  'created',
  'configured',
  'unchanged',
  'deleted',
  'skipped',
  'waiting',
  'conflict',
  'failed',
] as const;

export type Action = (typeof actions)[number];

/** What happened to one object, or in a dry run would happen. */
export interface Result {
  action: Action;
  message?: string;
  warnings?: string[];
  before?: AnyObject;
  after?: AnyObject;
}

export interface Change extends Result {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  warnings: string[];
  /** The file and line of its manifest. */
  place?: string;
}

export const failure = (error: unknown): Result => ({ action: 'failed', message: messageOf(error) });

export const isFailure = ({ action }: Result): boolean => action === 'failed' || action === 'conflict';

export const isUnfinished = (result: Result): boolean => isFailure(result) || result.action === 'waiting';

export const isWrite = ({ action }: Result): boolean =>
  action === 'created' || action === 'configured' || action === 'deleted';

export const objectOf = ({ apiVersion, kind, name, namespace }: Change): KubeObject => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
});

/** Such as `Deployment shop/web`. */
export const qualifiedName = (change: Change): string => describeObject({ kind: change.kind, metadata: change });

/** Collects the changes of one apply. */
export class ChangeSet {
  readonly #changes: Change[] = [];
  readonly #counts = new Map<Action, number>();
  readonly #keepsObjects: boolean;
  readonly #onChange: ((change: Change) => void) | undefined;

  /** Without `keepsObjects`, `before` and `after` are dropped, to bound memory. */
  constructor(keepsObjects: boolean, onChange?: (change: Change) => void) {
    this.#keepsObjects = keepsObjects;
    this.#onChange = onChange;
  }

  add({ apiVersion, kind, metadata: { name, namespace } }: KubeObject, result: Result, place?: string): void {
    const { action, message, warnings = [], before, after } = result;
    const change = { apiVersion, kind, namespace, name, action, message, warnings, place };
    this.#changes.push(this.#keepsObjects && action !== 'unchanged' ? { ...change, before, after } : change);
    this.#counts.set(action, this.count(action) + 1);
    this.#onChange?.(change);
  }

  count(action: Action): number {
    return this.#counts.get(action) ?? 0;
  }

  sorted(): Change[] {
    return this.#changes.toSorted(byTierAndName);
  }

  unfinished(): Change[] {
    return this.#changes.filter(isUnfinished).sort(byTierAndName);
  }
}

/** Several changes to one object stay in the order in which they happened. */
const byTierAndName = (a: Change, b: Change): number =>
  tierOf(a) - tierOf(b) ||
  compareText(a.kind, b.kind) ||
  compareText(a.apiVersion, b.apiVersion) ||
  compareText(a.namespace ?? '', b.namespace ?? '') ||
  compareText(a.name, b.name);

/** The fields of `metadata` that the API server sets. */
export const serverFields = ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'];

/** An object without those fields, and without kubectl's last-applied copy, which can hold a Secret's values. */
export function contentOf(object: KubeObject): AnyObject {
  const { [lastAppliedAnnotation]: _copy, ...annotations } = object.metadata.annotations ?? {};
  const metadata = { ...object.metadata, annotations: Object.keys(annotations).length > 0 ? annotations : undefined };
  for (const field of serverFields) metadata[field as 'uid'] = undefined;
  return { ...object, metadata };
}

export function resultOfWrite(before: AnyObject | undefined, after: AnyObject): Result {
  if (!before) return { action: 'created', after };
  return { action: jsonEqual(contentOf(before), contentOf(after)) ? 'unchanged' : 'configured', before, after };
}
