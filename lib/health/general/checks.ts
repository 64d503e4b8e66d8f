import type { AnyObject } from '../../kube/objects.ts';
import { describeCondition, runsOnce, syncedOnly } from '../conditions.ts';
import { type Health, result } from '../status.ts';
import type { ParsedCondition, Signals } from './signals.ts';
import { type Meaning, mentionsError } from './words.ts';

const isTrue = ({ status }: ParsedCondition): boolean => status === 'True';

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

export function failing({ conditions, phases, errors, failures }: Signals): Health | undefined {
  const condition = conditions.find(reportsFailure);
  const phase = phases.find(({ means }) => means === 'failure');
  const reason = condition ? describeCondition(condition) : (phase?.description ?? errors[0] ?? failures[0]);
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

const isFinished = (word: string): boolean => /^(completed?|finished|done)$/i.test(word);

const isUnderWay = (object: AnyObject, word: string): boolean =>
  runsOnce(object) && /^(running|created|accepted)$/i.test(word);

export const isSummary = ({ type }: ParsedCondition): boolean => /^(ready|available|healthy|succeeded)$/i.test(type);

/** Beside a summary such as Ready, other conditions count only if their names claim as much, as `StorageReady` does. */
function mainConditions({ conditions }: Signals): ParsedCondition[] {
  const good = conditions.filter(({ typeMeans }) => typeMeans === 'good');
  const summaries = good.filter(isSummary);
  const counts = (c: ParsedCondition): boolean =>
    /^(synced|reconciled)$/i.test(c.type) ||
    (/.(ready|healthy|available)$/i.test(c.type) && c.status === 'False' && !isOptional(c));
  return summaries.length > 0 ? [...summaries, ...good.filter(counts)] : good;
}

const isOptional = ({ severity, reason = '' }: ParsedCondition): boolean =>
  severity === 'Info' || /disabled|not_?(required|needed|applicable|enabled|configured)/i.test(reason);

/** Many operators set Running while they reconcile, and give it a reason such as Successful once they are done. */
const isMerelyRunning = ({ type, reason, reasonMeans }: ParsedCondition): boolean =>
  type === 'Running' && (reasonMeans !== 'good' || reason === type);

/** Synced says that the controller has passed the spec on, and not that what it describes works. */
const isProof = (condition: ParsedCondition, object: AnyObject): boolean =>
  condition.type !== 'Synced' && !isMerelyRunning(condition) && !isUnderWay(object, condition.type);

export function busy({ conditions, phases }: Signals): Health | undefined {
  // After a rollout, Progressing stays True with a reason such as NewReplicaSetAvailable.
  const isOver = (c: ParsedCondition): boolean => c.reasonMeans === 'good' && !/(creat|updat)ed$/i.test(c.reason ?? '');
  const isReconciling = (c: ParsedCondition): boolean =>
    isTrue(c) && isMerelyRunning(c) && /reconcil/i.test(c.message ?? '');
  const condition = conditions.find((c) =>
    c.typeMeans === 'busy'
      ? c.status !== 'False' && !isOver(c)
      : c.typeMeans === 'good' && (c.reasonMeans === 'busy' || isReconciling(c)),
  );
  const reason =
    phases.find(({ means }) => means === 'busy')?.description ?? (condition && describeCondition(condition));
  return reason ? result('In Progress', reason) : undefined;
}

/** A summary condition that is not True: In Progress if its reason suggests ongoing work, and otherwise a Problem. */
function unmet(condition: ParsedCondition): Health {
  const { type, status, reason, reasonMeans, severity } = condition;
  const waiting = reason
    ? reasonMeans === 'busy' || reasonMeans === 'good' || /not_?ready$/i.test(reason) || severity === 'Info'
    : !/(accepted|admitted|valid)$/i.test(type);
  return result(status === 'False' && !waiting ? 'Problem' : 'In Progress', describeCondition(condition));
}

export function byConditions(signals: Signals, object: AnyObject): Health | undefined {
  const negative = signals.conditions.find((c) => c.typeMeans === 'lacking' && isTrue(c));
  if (negative) return result('In Progress', describeCondition(negative));
  const main = mainConditions(signals);
  const lacking = main.filter((condition) => !isTrue(condition)).map(unmet);
  if (lacking.length > 0) return lacking.find(({ status }) => status === 'Problem') ?? lacking[0];
  const proof = main.find(({ type }) => isFinished(type)) ?? main.find((condition) => isProof(condition, object));
  if (proof) return result(isFinished(proof.type) ? 'Completed' : 'Normal', `${proof.type} is True`);
  const started = main.find(({ type }) => isUnderWay(object, type));
  return started && result('In Progress', describeCondition(started));
}

export function byFlags({ flags, phases }: Signals): Health | undefined {
  const unset = flags.find(({ value }) => !value);
  if (unset) return result(phases.some(({ value }) => isFinished(value)) ? 'Failed' : 'In Progress', unset.description);
  return flags[0] && result('Normal', flags[0].description);
}

export function byPhases({ phases }: Signals, object: AnyObject): Health | undefined {
  const behind = phases.find(({ means, value }) => means === 'lacking' || isUnderWay(object, value));
  if (behind) return result('In Progress', behind.description);
  const good = phases.find(({ means }) => means === 'good');
  return good && result(isFinished(good.value) ? 'Completed' : 'Normal', good.description);
}

/** A phase outside the vocabulary is most often an intermediate step. */
export function unrecognised({ phases: [phase] }: Signals): Health | undefined {
  return phase && result(/^(unknown|inconclusive)$/i.test(phase.value) ? 'Unknown' : 'In Progress', phase.description);
}

/** What is left when no condition names health. One absent error proves nothing, as the work may not have begun. */
export function byOtherConditions({ conditions }: Signals, object: AnyObject): Health | undefined {
  const open = conditions.find((c) => (c.typeMeans === 'none' && !isTrue(c)) || (isTrue(c) && isMerelyRunning(c)));
  if (open) return result('In Progress', describeCondition(open));
  const isOff = (means: Meaning): boolean => conditions.some((c) => c.typeMeans === means && c.status === 'False');
  if (isOff('failure') && isOff('busy')) return result('Normal', 'it reports neither work nor errors');
  const proof = conditions.find((c) => isTrue(c) && c.reasonMeans === 'good' && isProof(c, object));
  if (proof) return result('Normal', `${proof.type} is True`);
  return conditions.some(({ type }) => type === 'Synced') ? result('Pending', syncedOnly) : undefined;
}

const firstNumber = (...values: unknown[]): number | undefined => values.find((value) => typeof value === 'number');

/** A pair such as `readyNodes` and `expectedNodes`, or `readyInstances` and `instances`. */
function namedCounts({ spec, status }: AnyObject): [have?: number, want?: number] {
  for (const key in status) {
    const things = typeof status[key] === 'number' ? /^(?:available|ready|healthy)([A-Z]\w*)?$/.exec(key) : null;
    if (!things) continue;
    const name = things[1] ?? '';
    const plain = name.replace(/^./, (first) => first.toLowerCase());
    const want = firstNumber(status[`expected${name}`], status[`desired${name}`], spec?.[plain], status[plain]);
    if (want !== undefined) return [status[key], want];
  }
  const wanted = Object.keys(status).find((key) => /^(expected|desired)/.test(key));
  return [firstNumber(status.currentHealthy), firstNumber(status.desiredHealthy, wanted && status[wanted])];
}

/** Kinds that run Pods copy the counters of Deployments and DaemonSets. */
function podCounts(object: AnyObject): [have?: number, want?: number] {
  const { spec, status } = object;
  const have = firstNumber(
    status.availableReplicas,
    status.readyReplicas,
    status.numberAvailable,
    status.numberReady,
    status.updatedReadyReplicas,
  );
  const want = firstNumber(spec?.replicas, status.desiredNumberScheduled, status.desiredReplicas, status.replicas);
  return have === undefined ? namedCounts(object) : [have, want];
}

export function byCounts(object: AnyObject): Health | undefined {
  const { status } = object;
  const [have, want] = podCounts(object);
  if (have === undefined || want === undefined) return undefined;
  const updated = firstNumber(status.updatedReplicas, status.updatedNumberScheduled) ?? want;
  if (have >= want && updated < want) return result('In Progress', `${updated}/${want} updated`);
  return result(have < want ? 'In Progress' : 'Normal', `${have}/${want} ready`);
}
