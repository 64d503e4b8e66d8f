import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Prefilters } from '../admission/registration/prefilters.ts';
import { applyPlan } from '../apply/apply.ts';
import { actions, type Change, isFailure, isWrite, objectOf, qualifiedName } from '../apply/changes.ts';
import { definedKind, isCrd, type Manifest, objectsOf, type Plan, readPlan } from '../apply/plan.ts';
import { resolvePlan } from '../apply/resolve.ts';
import type { ApplyInput, ApplyResult, Converter } from '../apply/run.ts';
import { parseJson } from '../core/json.ts';
import { type FunctionName, stateNamespace } from '../core/names.ts';
import type { Settings } from '../core/settings/index.ts';
import { crdNameOf } from '../hooks/conversion-paths.ts';
import type { HealthHook } from '../hooks/health.ts';
import { type HookInfo, hooksOfType } from '../hooks/index.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import { groupKind } from '../kube/objects.ts';
import { recordEvent } from '../kube/record-event.ts';
import type { Run } from '../kube/run.ts';
import { applicationCrd } from '../status/application-crd.ts';

/** What `reconcile` keeps in place, besides manifests. The build writes it into the function's package. */
export interface DesiredState {
  /** The functions that the stack holds. */
  functions: readonly FunctionName[];
  hooks: HookInfo[];
  crds: CustomResourceDefinition[];
  /** By cluster, as `values` and modes may differ. */
  prefilters: Record<string, Prefilters>;
}

export const desiredStateFile = 'desired-state.json';

export interface FunctionPackage {
  /** Reads the age key that opens a cluster's SOPS files, if it has one. */
  ageKey?(settings: Settings): Promise<string | undefined>;
  directory: string;
  healthHooks: HealthHook[];
  desired: DesiredState;
}

export const readDesiredState = (directory: string): DesiredState =>
  parseJson(readFileSync(join(directory, desiredStateFile), 'utf8'));

const maxEvents = 5;
const maxLogLines = 100;

export const convertedCrds = (hooks: HookInfo[]): string[] =>
  hooksOfType(hooks, 'convert').map(({ from }) => crdNameOf(from));

/** The Application CRD, where `status` or a manifest needs it and the project brings none of its own. */
export function builtInCrds(crds: Manifest[], plan: Plan, hasStatus: boolean): CustomResourceDefinition[] {
  const objects = [...crds, ...objectsOf(plan.items)].map(({ object }) => object);
  const isNeeded = hasStatus || objects.some((object) => groupKind(object) === definedKind(applicationCrd));
  const hasOwn = objects.some((object) => isCrd(object) && object.metadata.name === applicationCrd.metadata.name);
  return isNeeded && !hasOwn ? [applicationCrd] : [];
}

function logChanges({ log }: Run, changes: Change[]): void {
  const notable = changes.filter((change) => change.action !== 'unchanged' && !isFailure(change));
  for (const change of notable.slice(0, maxLogLines)) {
    const line = [`${change.action} ${qualifiedName(change)}`, change.message ?? [], change.warnings].flat().join(': ');
    log[change.action === 'skipped' || change.warnings.length > 0 ? 'warn' : 'info'](line);
  }
  const counts = actions.map((action) => [action, changes.filter((change) => change.action === action).length]);
  if (notable.length > 0) log.info('applied the CRDs and manifests', Object.fromEntries(counts));
  log.metrics({ name: 'ObjectsWritten', value: changes.filter(isWrite).length });
}

/** The Events refer to the project's Namespace, as the object may not exist. A CRD that fails has its own Event. */
async function recordFailures({ client, log, settings }: Run, { changes, failures }: ApplyResult): Promise<void> {
  const about = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: stateNamespace(settings.name) } };
  const failed = changes.filter(isFailure);
  const events = [
    ...failures.slice(failed.length).map((message) => ({ reason: 'ApplyFailed', message })),
    ...failed
      .filter((change) => change.action === 'conflict' || !isCrd(objectOf(change)))
      .map((change) => ({
        reason: change.action === 'conflict' ? 'ApplyConflict' : 'ApplyFailed',
        message: `${qualifiedName(change)}: ${change.message}`,
      })),
  ];
  for (const event of events.slice(0, maxEvents)) await recordEvent(client, log, { about, type: 'Warning', ...event });
}

/** What the function's package says to apply to the run's cluster. */
export async function applyInputOf(
  run: Run,
  input: FunctionPackage,
  webhook: Omit<Converter, 'crdNames'>,
): Promise<ApplyInput> {
  const { directory, desired, healthHooks } = input;
  const sops = async () => ({ path: join(directory, 'sops'), ageKey: await input.ageKey?.(run.settings) });
  const plan = await resolvePlan(run, readPlan(directory, run.settings), sops);
  const crds = desired.crds.map((object) => ({ object, place: 'crds/', digest: '' }));
  return {
    plan,
    crds,
    builtInCrds: builtInCrds(crds, plan, desired.functions.includes('status')),
    converter: { crdNames: convertedCrds(desired.hooks), ...webhook },
    healthHooks,
  };
}

/** Applies the CRDs and manifests, reports the result in logs, metrics and Events, and gives the failures. */
export async function reconcileObjects(run: Run, input: ApplyInput): Promise<string[]> {
  const result = await applyPlan(run, input);
  logChanges(run, result.changes);
  await recordFailures(run, result);
  return result.failures;
}
