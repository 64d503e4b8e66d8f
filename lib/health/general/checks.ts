import type { JsonRecord } from '../../core/json.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { describeCondition } from '../conditions.ts';
import { type Health, result } from '../status.ts';
import type { ParsedCondition, Signals } from './signals.ts';
import { mentionsError } from './words.ts';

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

const isFinished = (word: string): boolean => /^(completed?|finished|done)$/i.test(word);

/** A kind that runs to completion, going by its name. For these, Running means In Progress. */
const runsOnce = ({ kind }: AnyObject): boolean =>
  /(Job|Run|Workflow|Task|Build|Backup|Restore|Migration|Experiment|Test|Request)$/.test(kind);

const isUnderWay = (object: AnyObject, word: string): boolean =>
  runsOnce(object) && /^(running|created|accepted)$/i.test(word);

/** The summary conditions, such as Ready. If there are none, all conditions that are healthy when True. */
export function mainConditions({ conditions }: Signals): ParsedCondition[] {
  const ofType = (types: RegExp): ParsedCondition[] => conditions.filter(({ type }) => types.test(type));
  const summaries = ofType(/^(ready|available|healthy|succeeded)$/i);
  if (summaries.length > 0) return [...summaries, ...ofType(/^(synced|reconciled)$/i)];
  return conditions.filter(({ typeMeans }) => typeMeans === 'good');
}

export function busy({ conditions, phases }: Signals): Health | undefined {
  // After a rollout, Progressing stays True with a reason such as NewReplicaSetAvailable.
  const isOver = (c: ParsedCondition): boolean => c.reasonMeans === 'good' && !/(creat|updat)ed$/i.test(c.reason ?? '');
  const condition = conditions.find((c) =>
    c.typeMeans === 'busy' ? c.status !== 'False' && !isOver(c) : c.typeMeans === 'good' && c.reasonMeans === 'busy',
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
  const proof = main.find(({ type }) => isFinished(type)) ?? main.find(({ type }) => !isUnderWay(object, type));
  if (proof) return result(isFinished(proof.type) ? 'Completed' : 'Normal', `${proof.type} is True`);
  return main[0] && result('In Progress', describeCondition(main[0]));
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
  return phase && result(/^unknown$/i.test(phase.value) ? 'Unknown' : 'In Progress', phase.description);
}

/** The weakest evidence of health: an error condition that is False, or any True condition with a good reason. */
export function byAbsenceOfErrors({ conditions }: Signals): Health | undefined {
  const open = conditions.find((c) => c.typeMeans === 'none' && !isTrue(c));
  if (open) return result('In Progress', describeCondition(open));
  const proof = conditions.find((c) =>
    isTrue(c) ? c.reasonMeans === 'good' : c.status === 'False' && c.typeMeans === 'failure',
  );
  return proof && result('Normal', `${proof.type} is ${proof.status}`);
}

const firstNumber = (...values: unknown[]): number | undefined => values.find((value) => typeof value === 'number');

/** A pair such as `readyNodes` and `expectedNodes`. */
function namedCounts(status: JsonRecord): [have?: number, want?: number] {
  for (const key in status) {
    const things = /^(?:expected|desired)([A-Z]\w*)$/.exec(key)?.[1];
    const have =
      things && firstNumber(status[`available${things}`], status[`ready${things}`], status[`healthy${things}`]);
    if (typeof have === 'number') return [have, firstNumber(status[key])];
  }
  return [];
}

/** Kinds that run Pods copy the counters of Deployments and DaemonSets. */
function podCounts({ spec, status }: AnyObject): [have?: number, want?: number] {
  const have = firstNumber(status.availableReplicas, status.readyReplicas, status.numberAvailable, status.numberReady);
  const want = firstNumber(spec?.replicas, status.desiredNumberScheduled, status.desiredReplicas, status.replicas);
  return have === undefined ? namedCounts(status) : [have, want];
}

export function byCounts(object: AnyObject): Health | undefined {
  const { status } = object;
  const [have, want] = podCounts(object);
  if (have === undefined || want === undefined) return undefined;
  const updated = firstNumber(status.updatedReplicas, status.updatedNumberScheduled) ?? want;
  if (have >= want && updated < want) return result('In Progress', `${updated}/${want} updated`);
  return result(have < want ? 'In Progress' : 'Normal', `${have}/${want} ready`);
}
