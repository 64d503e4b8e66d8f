import { isRecord } from '../../core/json.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { runsOnce, unobserved, unreported } from '../conditions.ts';
import { type Health, isBroken, isHealthy, result, type Status, statuses } from '../status.ts';
import * as check from './checks.ts';
import { readStatus, type Signals } from './signals.ts';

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
function stale([own, ...parts]: [Signals, ...Signals[]], object: AnyObject): Health | undefined {
  const all = [own, ...parts];
  const [outdated, current] = own.outdated.some(check.isSummary)
    ? [own.outdated, own.conditions.filter(check.isSummary)]
    : [all.flatMap((each) => each.outdated), all.flatMap((each) => each.conditions)];
  if (outdated[0] && current.length === 0) return unobserved(object, outdated[0].observedGeneration);
  const isDated = own.conditions.some((c) => c.observedGeneration && c.typeMeans === 'good');
  return isDated ? undefined : unobserved(object, object.status.observedGeneration);
}

/** Any unhealthy signal outweighs all healthy ones. */
function bySignals(signals: Signals, object: AnyObject): Health | undefined {
  const unhealthy = check.paused(signals) ?? check.failing(signals) ?? check.busy(signals) ?? check.warning(signals);
  if (unhealthy) return unhealthy;
  const readings = [check.byConditions(signals, object), check.byFlags(signals), check.byPhases(signals, object)];
  return readings.find((reading) => reading && !isHealthy(reading.status)) ?? readings.find(Boolean);
}

const rankOf = ({ status }: Health): number => statuses.indexOf(status as Status);

/** The health of each nested object that reports one, worst first. */
const partsHealth = (parts: Signals[], object: AnyObject): Health[] =>
  parts
    .flatMap((part) => {
      const health = bySignals(part, object);
      return health ? { ...health, reason: `${part.path}: ${health.reason}` } : [];
    })
    .sort((a, b) => rankOf(a) - rankOf(b));

/** Failed items, unlike these, are work that was never done. */
const retried = /^(failed|failures?|numFailed|fail(ed|ure)Count|failed(Pods|Steps|Tasks|Nodes|Retries|Attempts)) /;

/** A run that ended well may have retried on the way, so its failed steps and attempts no longer count. */
const hasSucceeded = ({ conditions, phases }: Signals, object: AnyObject): boolean =>
  runsOnce(object) &&
  (conditions.some(({ type, status }) => /^(Complete|Succeeded)$/.test(type) && status === 'True') ||
    phases.some(({ value, aspect }) => !aspect && /^(succeeded|successful)$/i.test(value)));

function statedHealth(own: Signals, parts: Signals[], object: AnyObject): Health | undefined {
  if (hasSucceeded(own, object)) {
    return bySignals({ ...own, failures: own.failures.filter((failure) => !retried.test(failure)) }, object);
  }
  const whole = bySignals(own, object) ?? check.unrecognised(own);
  if (whole && !isHealthy(whole.status)) return whole;
  // Beside conditions of its own, a nested `healthy: true` is more often about a dependency than about the object.
  const counted =
    own.conditions.length === 0
      ? parts
      : parts.map((part) => ({ ...part, flags: part.flags.filter(({ value }) => !value) }));
  const nested = partsHealth(counted, object);
  if (!whole) return nested[0];
  // A part that is switched off does not suspend the whole.
  const trouble = nested.find(({ status }) => !isHealthy(status) && status !== 'Suspended');
  return trouble && isBroken(trouble.status) ? result('Warning', trouble.reason) : (trouble ?? whole);
}

/** The rule for all custom kinds. It relies on Kubernetes' API conventions and English words, never on a vendor's name. */
export function generalHealth(object: AnyObject): Health {
  const suspended = pausedByOwner(object);
  if (suspended) return suspended;
  const status = typeof object.status === 'string' ? { status: object.status } : object.status;
  if (!isRecord(status) || Object.keys(status).length === 0) return unreported();
  const signals = readStatus(status, object.metadata?.generation);
  const [own, ...parts] = signals;
  const stated = check.paused(own) ?? stale(signals, object) ?? statedHealth(own, parts, object);
  if (stated && !isHealthy(stated.status)) return stated;
  const counted = check.byCounts(object);
  if (counted && !isHealthy(counted.status) && stated?.status !== 'Completed') return counted;
  return (
    stated ??
    counted ??
    check.byOtherConditions(own, object) ??
    parts.map(check.unrecognised).find(Boolean) ??
    result('Pending', 'its status holds no sign of health; a health hook can read it')
  );
}
