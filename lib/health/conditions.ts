import { isRecord } from '../core/json.ts';
import { withoutTokens } from '../core/redact.ts';
import type { AnyObject, Condition } from '../kube/objects.ts';
import { type Health, result } from './status.ts';

export const listOf = <T>(value: T[] | null | undefined): T[] => (Array.isArray(value) ? value.filter(isRecord) : []);

export const conditionOf = (object: AnyObject, type: string): Condition | undefined =>
  listOf<Condition>(object.status?.conditions).find((condition) => condition.type === type);

/** The condition, if it has that status. */
export function conditionIs(object: AnyObject, type: string, status: 'True' | 'False'): Condition | undefined {
  const condition = conditionOf(object, type);
  return condition?.status === status ? condition : undefined;
}

/** Joins the non-empty strings with colons. */
export const explain = (...parts: unknown[]): string =>
  parts.filter((part) => part && typeof part === 'string').join(': ');

export const describeCondition = ({ type, status, reason, message }: Condition): string =>
  explain(`${type} is ${status}`, reason !== type && reason, message !== reason && message);

/** In Progress if `observed` is behind `metadata.generation`, since the status then describes an older spec. */
export function unobserved({ metadata }: AnyObject, observed: unknown): Health | undefined {
  // Some controllers keep the number in a string, and some keep a hash there.
  const seen = typeof observed === 'string' && /^\d+$/.test(observed) ? Number(observed) : observed;
  if (typeof seen !== 'number' || seen >= (metadata?.generation ?? 0)) return undefined;
  return result('In Progress', 'its controller has not yet seen the latest change');
}

export const unreported = (): Health => result('Pending', 'its controller has not reported on it yet');

export const syncedOnly = 'Synced is True, but nothing says that it is ready';

/** A kind that runs to completion, going by its name. For these, to be running is to be In Progress. */
export const runsOnce = ({ kind }: { kind: string }): boolean =>
  /(Job|Run|Workflow|Task|Build|Backup|Restore|Migration|Experiment|Test|Request)$/.test(kind);

const maxReasonLength = 300;

/** Cuts a message to one line and masks tokens, since controllers quote stack traces and webhook URLs. */
export function oneLine(text: string, maxLength = maxReasonLength): string {
  const line = withoutTokens(text)
    .slice(0, maxLength * 4)
    .replace(/\s{2,}|[^\S ]/g, ' ')
    .trim();
  return (line.length > maxLength ? `${line.slice(0, maxLength - 1)}…` : line).toWellFormed();
}
