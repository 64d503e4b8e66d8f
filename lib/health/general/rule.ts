import { isRecord } from '../../core/json.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { unobserved, unreported } from '../conditions.ts';
import { type Health, isHealthy, result } from '../status.ts';
import * as check from './checks.ts';
import { allSignals, ownSignals, type Signals } from './signals.ts';

/** The path of a pause switch that is on, in the spec or in one of its strategies or policies. */
function pauseField(part: unknown): string | undefined {
  if (!isRecord(part)) return undefined;
  for (const key in part) {
    if (part[key] === true && /^(suspend(ed)?|paused?|hibernated?)$/.test(key)) return key;
    const below = /(strategy|policy|update)$/i.test(key) && pauseField(part[key]);
    if (below) return `${key}.${below}`;
  }
  return undefined;
}

/** Such as `example.com/paused: "true"`, `…/hibernation: "on"` or `…/reconciliation: disabled`. */
function isPauseAnnotation(key: string, value: string): boolean {
  const name = key.slice(key.indexOf('/') + 1);
  if (/^(pause|suspend|hibernat|skip-reconcil)/i.test(name)) return /^(true|on|yes|)$/i.test(value);
  return /^reconcil/i.test(name) && /^(disabled|off|false|paused|suspended)$/i.test(value);
}

function pausedByOwner({ spec, metadata }: AnyObject): Health | undefined {
  const field = pauseField(spec);
  if (field) return result('Suspended', `spec.${field} is true`);
  const annotations = metadata?.annotations ?? {};
  const annotation = Object.keys(annotations).find((key) => isPauseAnnotation(key, annotations[key] as string));
  return annotation ? result('Suspended', `paused by the annotation ${annotation}`) : undefined;
}

/** Many controllers move `status.observedGeneration` only on success, so a condition's own generation wins. */
function stale(signals: Signals, object: AnyObject): Health | undefined {
  const seen = check.mainConditions(signals).flatMap(({ observedGeneration }) => observedGeneration || []);
  return unobserved(object, seen.length > 0 ? seen.reduce((a, b) => Math.max(a, b)) : object.status.observedGeneration);
}

/** Any unhealthy signal outweighs all healthy ones. */
function bySignals(signals: Signals, object: AnyObject): Health | undefined {
  const unhealthy =
    check.paused(signals) ??
    stale(signals, object) ??
    check.failing(signals) ??
    check.busy(signals) ??
    check.warning(signals);
  if (unhealthy) return unhealthy;
  const readings = [check.byConditions(signals, object), check.byFlags(signals), check.byPhases(signals, object)];
  return readings.find((reading) => reading && !isHealthy(reading.status)) ?? readings.find(Boolean);
}

function statedHealth(own: Signals, all: Signals, object: AnyObject): Health | undefined {
  const whole = bySignals(own, object) ?? check.unrecognised(own);
  if (whole?.status !== 'Normal') return whole ?? bySignals(all, object);
  // Nested phases and errors are ignored here, since a healthy pipeline may list a run that failed.
  const part = check.failing({ ...all, phases: [], errors: [] });
  return part ? result('Warning', part.reason) : whole;
}

/** The rule for all custom kinds. It relies on Kubernetes' API conventions and English words, never on a vendor's name. */
export function generalHealth(object: AnyObject): Health {
  const suspended = pausedByOwner(object);
  if (suspended) return suspended;
  const status = typeof object.status === 'string' ? { status: object.status } : object.status;
  if (!isRecord(status) || Object.keys(status).length === 0) return unreported();
  const [own, all] = [ownSignals(status), allSignals(status)];
  const stated = statedHealth(own, all, object);
  if (stated && !isHealthy(stated.status)) return stated;
  const counted = check.byCounts(object);
  if (counted && !isHealthy(counted.status) && stated?.status !== 'Completed') return counted;
  return (
    stated ??
    counted ??
    check.byAbsenceOfErrors(own) ??
    check.unrecognised(all) ??
    result('Pending', 'its status holds no sign of health; a health hook can read it')
  );
}
