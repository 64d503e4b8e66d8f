import { isRecord, type JsonRecord } from '../../core/json.ts';
import type { Condition } from '../../kube/objects.ts';
import { explain, listOf } from '../conditions.ts';
import { type Meaning, meaningOf } from './words.ts';

export interface ParsedCondition extends Condition {
  typeMeans: Meaning;
  reasonMeans: Meaning;
  severity?: string;
}

export interface Phase {
  value: string;
  means: Meaning;
  /** Under a key such as `backupState`, it is about one aspect only. */
  aspect: boolean;
  description: string;
}

/** The health-related fields of a status, or of one object nested in it. */
export interface Signals {
  /** Where in the status they are, such as `listeners[https]`. Empty at the top. */
  path: string;
  conditions: ParsedCondition[];
  /** Conditions that describe an older generation. They say nothing about this one. */
  outdated: ParsedCondition[];
  phases: Phase[];
  /** Booleans such as `ready`, and counts such as `unavailableReplicas`. */
  flags: { value: boolean; description: string }[];
  errors: string[];
  /** Counts, lists and flags of things that have failed. */
  failures: string[];
}

const text = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);

function truthOf(stated: unknown): string | undefined {
  const word = typeof stated === 'object' ? '' : String(stated).toLowerCase();
  return ['True', 'False', 'Unknown'].find((truth) => truth.toLowerCase() === word);
}

const phaseKey = /(phase|state|status|health|result)$/i;
const flagKey = /^(is)?(ready|healthy|available|readyToUse|synced|succeeded|success|pass(ed)?|valid)$/i;
const errorKey = /(^err|Err|^error|Error|^failure|Failure)(s|Msg|Messages?|Reason|Description|Details?)?$/;
/** A count, list or flag of things that have failed. A prefixed `upgradeFailures` is a lifetime total, so it is not one. */
const failedKey =
  /failed|failing|unhealthy|degraded|errored|non_?compliant|^(num|consecutive)?_?(fail|failure|error)s?_?(count)?$/i;
const unreadyKey = /unavailable|unready|not_?ready/i;
/** Numbers that configure or date a failure, and count none. */
const notACount = /^max|limit|threshold|allow|tolerat|total|time|since|generation|revision|code$|At$/i;
/** Fields that hold desired or past state, and not the current one. */
const notCurrent =
  /^(desired|expected|target(?!s$)|requested|prev(?!iew)|old|recent|last(?!Operation))|history|events|(spec|runs|attempts|backups)$/i;
/** Whether a newer version exists says nothing about the running one. */
const informational = /(update|upgrade|version)s?Available$/i;
const maxDepth = 3;

function phaseOf(key: string, value: string, { message, reason }: JsonRecord): Phase {
  return {
    value,
    means: /^disabled$/i.test(value) ? 'pause' : meaningOf(value),
    aspect: !/^(phase|state|status|health|ready|available)$/i.test(key),
    description: explain(`${key} is ${value}`, text(message) ?? reason),
  };
}

/** A part that has a `generation` of its own describes another object. */
function isOutdated({ observedGeneration: observed, generation: own }: JsonRecord, generation: number): boolean {
  return typeof observed === 'number' && observed > 0 && observed < generation && own === undefined;
}

function readCondition(written: JsonRecord, generation: number, into: Signals): void {
  const type = text(written.type) ?? '';
  const stated = written.status ?? written.state;
  // A condition with no status counts as True, unless that would make the object healthy.
  const status = truthOf(stated ?? (meaningOf(type) === 'good' ? 'Unknown' : 'True'));
  if (!status) {
    // Some operators put a phase where True or False belongs.
    if (text(stated)) into.phases.push(phaseOf(type || 'status', stated as string, written));
    return;
  }
  const reason = text(written.reason);
  (isOutdated(written, generation) ? into.outdated : into.conditions).push({
    type,
    status,
    reason,
    message: text(written.message),
    severity: text(written.severity),
    observedGeneration: typeof written.observedGeneration === 'number' ? written.observedGeneration : undefined,
    typeMeans: informational.test(type) ? 'none' : meaningOf(type),
    reasonMeans: meaningOf(reason),
  });
}

function conditionList(written: unknown): JsonRecord[] {
  if (isRecord(written)) {
    return Object.entries(written).flatMap(([type, value]) => (isRecord(value) ? { type, ...value } : []));
  }
  // A list that repeats a type is a history, so the latest entry counts.
  const time = (entry: JsonRecord): string => text(entry.lastTransitionTime) ?? '';
  const latest = new Map<unknown, JsonRecord>();
  for (const entry of listOf(written as JsonRecord[])) {
    if (time(entry) >= time(latest.get(entry.type) ?? {})) latest.set(entry.type, entry);
  }
  return [...latest.values()];
}

function errorText(value: unknown): string | undefined {
  const first = Array.isArray(value) ? value[0] : value;
  return isRecord(first) ? (text(first.message) ?? text(first.description) ?? text(first.reason)) : text(first);
}

/** Reads a field whose name says that what it counts, lists or flags is in trouble. */
function readCount(key: string, value: unknown, into: Signals): void {
  const count = Array.isArray(value) ? value.length : value;
  if (!(count === true || (typeof count === 'number' && count > 0)) || notACount.test(key)) return;
  const description = Array.isArray(value) ? `${key} lists ${count}` : `${key} is ${count}`;
  if (failedKey.test(key)) into.failures.push(description);
  else if (unreadyKey.test(key)) into.flags.push({ value: false, description });
}

function readField(part: JsonRecord, key: string, into: Signals): void {
  const value = part[key];
  const error = errorKey.test(key) && errorText(value);
  const truth = flagKey.test(key) ? truthOf(value) : undefined;
  if (error) {
    into.errors.push(`${key}: ${error}`);
  } else if (truth || (value === false && /(Ready|Healthy)$/.test(key))) {
    into.flags.push({ value: truth === 'True', description: explain(`${key} is ${value}`, part.message) });
  } else if (typeof value !== 'string') {
    readCount(key, value, into);
  } else if (value && value.length <= 300 && phaseKey.test(key)) {
    into.phases.push(phaseOf(key, value, part));
  }
}

function signalsOf(part: JsonRecord, path: string, generation: number): Signals {
  const signals: Signals = { path, conditions: [], outdated: [], phases: [], flags: [], errors: [], failures: [] };
  for (const key in part) {
    if (notCurrent.test(key)) continue;
    if (!/conditions$/i.test(key)) readField(part, key, signals);
    else for (const condition of conditionList(part[key])) readCondition(condition, generation, signals);
  }
  const summedUp =
    signals.phases.some(({ aspect }) => !aspect) || signals.conditions.some(({ type }) => type === 'Ready');
  const counts = ({ aspect, means }: Phase): boolean => !aspect || means === 'failure' || means === 'busy';
  if (summedUp) signals.phases = signals.phases.filter(counts);
  return signals;
}

function childrenOf(part: JsonRecord): [step: string, child: JsonRecord][] {
  return Object.entries(part).flatMap(([key, value]): [string, JsonRecord][] => {
    if (typeof value !== 'object' || notCurrent.test(key) || /conditions$/i.test(key)) return [];
    if (isRecord(value)) return [[key, value]];
    return listOf(value as JsonRecord[]).map((child, index) => [`${key}[${text(child.name) ?? index}]`, child]);
  });
}

/** The signals at the top of a status, then those of each parent, listener or member that describes this generation. */
export function readStatus(status: JsonRecord, generation = 0): [own: Signals, ...parts: Signals[]] {
  const found: Signals[] = [];
  function visit(part: JsonRecord, path: string, depth: number): void {
    found.push(signalsOf(part, path, generation));
    for (const [step, child] of depth < maxDepth ? childrenOf(part) : []) {
      if (!isOutdated(child, generation)) visit(child, path ? `${path}.${step}` : step, depth + 1);
    }
  }
  visit(status, '', 0);
  return found as [Signals, ...Signals[]];
}
