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

/** The health-related fields of a status. */
export interface Signals {
  conditions: ParsedCondition[];
  phases: Phase[];
  /** Booleans such as `ready`. */
  flags: { value: boolean; description: string }[];
  errors: string[];
}

const text = (value: unknown): string | undefined => (typeof value === 'string' && value ? value : undefined);

const truthOf = (stated: unknown): string | undefined =>
  ['True', 'False', 'Unknown'].find((truth) => truth.toLowerCase() === String(stated).toLowerCase());

const phaseKey = /(phase|state|status|health|result)$/i;
const flagKey = /^(is)?(ready|healthy|available|readyToUse|synced|succeeded|success|pass(ed)?|valid)$/i;
const errorKey = /(^err|Err|^error|Error|^failure|Failure)(s|Msg|Messages?|Reason|Description|Details?)?$/;
/** Fields that hold desired or past state, and not the current one. */
const notCurrent = /^(desired|expected|target|requested|prev|old|last(?!Operation))|spec$|history|events/i;
const maxDepth = 3;

function phaseOf(key: string, value: string, { message, reason }: JsonRecord): Phase {
  return {
    value,
    means: /^disabled$/i.test(value) ? 'pause' : meaningOf(value),
    aspect: !/^(phase|state|status|health|ready|available)$/i.test(key),
    description: explain(`${key} is ${value}`, text(message) ?? reason),
  };
}

function readCondition(written: JsonRecord, into: Signals): void {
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
  into.conditions.push({
    type,
    status,
    reason,
    message: text(written.message),
    severity: text(written.severity),
    observedGeneration: typeof written.observedGeneration === 'number' ? written.observedGeneration : undefined,
    typeMeans: meaningOf(type),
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

function readField(part: JsonRecord, key: string, into: Signals): void {
  const value = part[key];
  if (/conditions$/i.test(key)) {
    for (const condition of conditionList(value)) readCondition(condition, into);
  } else if (errorKey.test(key)) {
    const error = errorText(value);
    if (error) into.errors.push(`${key}: ${error}`);
  } else if (typeof value === 'string') {
    if (value && value.length <= 64 && phaseKey.test(key)) into.phases.push(phaseOf(key, value, part));
  } else if (typeof value === 'boolean' && flagKey.test(key)) {
    into.flags.push({ value, description: explain(`${key} is ${value}`, part.message) });
  }
}

function read(part: JsonRecord, depth: number, into: Signals): Signals {
  for (const key in part) {
    if (notCurrent.test(key)) continue;
    readField(part, key, into);
    if (depth === 0 || /conditions$/i.test(key)) continue;
    for (const child of listOf([part[key]].flat() as JsonRecord[])) read(child, depth - 1, into);
  }
  return into;
}

const none = (): Signals => ({ conditions: [], phases: [], flags: [], errors: [] });

/** The signals at the top level of the status. */
export function ownSignals(status: JsonRecord): Signals {
  const signals = read(status, 0, none());
  const summedUp =
    signals.phases.some(({ aspect }) => !aspect) || signals.conditions.some(({ type }) => type === 'Ready');
  if (summedUp) signals.phases = signals.phases.filter(({ aspect, means }) => !aspect || means === 'failure');
  return signals;
}

/** Also the nested signals, such as those of each parent, listener or member. */
export const allSignals = (status: JsonRecord): Signals => read(status, maxDepth, none());
