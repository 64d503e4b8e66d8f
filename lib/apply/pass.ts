import type { HealthJudge } from '../hooks/judge-health.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import type { Step } from './changes.ts';
import { appliedBy, hasFlag, suspendAnnotation } from './crds/marks.ts';
import type { Converter } from './crds/wanted.ts';
import type { Inventory } from './inventory.ts';
import type { Throttle } from './throttle.ts';

/** What the parts of one apply share. */
export interface Pass extends Run {
  dryRun: boolean;
  /** Run failed hooks again, and give waits their whole time anew. */
  retry: boolean;
  converter: Converter;
  inventory: Inventory;
  throttle: Throttle;
  judge: HealthJudge;
  /** Every id that an object of the manifests may have, whichever scope its kind has. */
  wanted: Set<string>;
  /** What became of this run's CRDs, by the kind that each defines. */
  definitions: Map<string, Step & { crd: CustomResourceDefinition }>;
  /** In a dry run, the namespaces that are still to come. */
  comingNamespaces: Set<string>;
  report(object: KubeObject, step: Step, place?: string): void;
  /** Why nothing new may start, if so. */
  stopped(): Step | undefined;
}

export const suspended: Step = { action: 'skipped', message: 'it is suspended' };

/** Why a live object is not ours to write or delete, if it is not. */
export function offLimits({ settings }: Run, live: KubeObject | undefined): Step | undefined {
  const owner = appliedBy(live);
  if (owner && owner !== settings.name) return { action: 'failed', message: `it belongs to the project "${owner}"` };
  return hasFlag(live, suspendAnnotation) ? suspended : undefined;
}

/** With a dead converter, a write can wipe an object's managedFields. */
export function withoutConverter({ converter }: Pass, crdName: string): Step | undefined {
  if (converter.answers || !converter.crdNames.includes(crdName)) return undefined;
  return { action: 'waiting', message: 'the converter of its kind does not answer' };
}
