import { messageOf } from '../core/errors.ts';
import { jsonEqual } from '../core/json.ts';
import { compareText } from '../core/text.ts';
import { type AnyObject, describeObject, type KubeObject, lastAppliedAnnotation } from '../kube/objects.ts';
import { serverFields } from './crds/marks.ts';
import { tierOf } from './order.ts';

export const actions = ['created', 'configured', 'unchanged', 'deleted', 'skipped', 'waiting', 'failed'] as const;

export type Action = (typeof actions)[number];

/** What became of one object, or in a dry run would. */
export interface Step {
  action: Action;
  message?: string;
  warnings?: string[];
  before?: AnyObject;
  after?: AnyObject;
}

export interface Change extends Step {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  warnings: string[];
  /** The file and line of its manifest. */
  place?: string;
}

export const failure = (error: unknown): Step => ({ action: 'failed', message: messageOf(error) });

export const isUnfinished = ({ action }: Step): boolean => action === 'failed' || action === 'waiting';

export const isWrite = ({ action }: Step): boolean =>
  action === 'created' || action === 'configured' || action === 'deleted';

export const subjectOf = (change: Change): string => describeObject({ kind: change.kind, metadata: change });

/** By tier and name. Several changes to one object stay in the order in which they happened. */
export const sortedChanges = (changes: Change[]): Change[] =>
  changes.toSorted(
    (a, b) =>
      tierOf(a) - tierOf(b) ||
      compareText(a.kind, b.kind) ||
      compareText(a.apiVersion, b.apiVersion) ||
      compareText(a.namespace ?? '', b.namespace ?? '') ||
      compareText(a.name, b.name),
  );

/** An object without the server's bookkeeping, and without kubectl's copy of it, which can hold a Secret's values. */
export function contentOf(object: KubeObject): AnyObject {
  const { [lastAppliedAnnotation]: _copy, ...annotations } = object.metadata.annotations ?? {};
  const metadata = { ...object.metadata, annotations: Object.keys(annotations).length > 0 ? annotations : undefined };
  for (const field of serverFields) metadata[field as 'uid'] = undefined;
  return { ...object, metadata };
}

export function stepBetween(before: AnyObject | undefined, after: AnyObject): Step {
  if (!before) return { action: 'created', after };
  return { action: jsonEqual(contentOf(before), contentOf(after)) ? 'unchanged' : 'configured', before, after };
}
