import { describeCondition } from '../conditions.ts';
import { type Health, result } from '../status.ts';
import type { ParsedCondition, Signals } from './signals.ts';
import { mentionsError } from './words.ts';

export const isTrue = ({ status }: ParsedCondition): boolean => status === 'True';

/** Conditions such as Degraded and Paused are healthy when False, whatever their reason. */
const isAbnormalType = ({ typeMeans }: ParsedCondition): boolean =>
  typeMeans === 'failure' || typeMeans === 'caution' || typeMeans === 'pause' || typeMeans === 'lacking';

export function paused({ conditions, phases }: Signals): Health | undefined {
  const condition = conditions.find((c) =>
    c.typeMeans === 'good' || c.typeMeans === 'busy' ? c.reasonMeans === 'pause' : c.typeMeans === 'pause' && isTrue(c),
  );
  const reason = condition ? describeCondition(condition) : phases.find(({ means }) => means === 'pause')?.description;
  return reason ? result('Suspended', reason) : undefined;
}

function reportsFailure(condition: ParsedCondition): boolean {
  const { typeMeans, reasonMeans, severity, status, message } = condition;
  if (isAbnormalType(condition)) return isTrue(condition) && (typeMeans === 'failure' || reasonMeans === 'failure');
  if (reasonMeans === 'failure') return true;
  return status === 'False' && typeMeans === 'good' && (severity === 'Error' || mentionsError(message));
}

/** kstatus's Stalled, and a terminal Failed, say that the controller has given up. */
const isTerminal = (word: string): boolean => /^(stalled|failed)$/i.test(word);

export function failing({ conditions, phases, errors }: Signals): Health | undefined {
  const condition = conditions.find(reportsFailure);
  const phase = phases.find(({ means }) => means === 'failure');
  const reason = condition ? describeCondition(condition) : (phase?.description ?? errors[0]);
  if (!reason) return undefined;
  if (conditions.some((c) => isTrue(c) && isTerminal(c.type)) || isTerminal(phase?.value ?? ''))
    return result('Failed', reason);
  const stillServing = conditions.some((c) => isTrue(c) && /^(Ready|Available)$/.test(c.type));
  return result(stillServing ? 'Warning' : 'Problem', reason);
}

export function warning({ conditions, phases }: Signals): Health | undefined {
  const condition = conditions.find((c) => c.typeMeans === 'caution' && isTrue(c));
  const reason = condition
    ? describeCondition(condition)
    : phases.find(({ means }) => means === 'caution')?.description;
  return reason ? result('Warning', reason) : undefined;
}
