import { setImmediate } from 'node:timers/promises';
import pMap from 'p-map';
import type { HookFinding } from '../admission/findings.ts';
import { patchBetween } from '../admission/patch.ts';
import { InputError, messageOf } from '../core/errors.ts';
import type { Logger } from '../core/log.ts';
import type { Settings } from '../core/settings/index.ts';
import type { UserInfo } from '../hooks/admission.ts';
import type { Hook } from '../hooks/index.ts';
import { checkedCrd, type SourcedCrd } from '../kube/crd-files.ts';
import { placeOf, type Sourced } from '../kube/object-files.ts';
import { describeObject, groupKind } from '../kube/objects.ts';
import { admitOffline } from './admit.ts';
import { misspeltKindFinder } from './misspelt-kind.ts';
import { OfflineCluster } from './offline-cluster.ts';

export interface Check {
  objects: Sourced[];
  /** Objects that only answer reads. */
  context: Sourced[];
  settings: Settings;
  namespace: string;
  userInfo: UserInfo;
  log: Logger;
}

export interface CheckedObject {
  file: string;
  line: number;
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
  allowed: boolean;
  findings: HookFinding[];
  /** What the mutators changed, as JSON pointers. Values are left out, as they may be a Secret's. */
  changed: string[];
}

export interface CheckReport {
  allowed: boolean;
  objects: CheckedObject[];
  /** Kinds that look misspelt, and reads that the files had no answer to. */
  doubts: string[];
}

// For hooks that call out.
const concurrency = 16;

const isCrd = ({ object }: Sourced): boolean =>
  object.kind === 'CustomResourceDefinition' && object.apiVersion === 'apiextensions.k8s.io/v1';

/** Nothing has checked the object, or its CRD, against a schema, so any field may be of the wrong type. */
function receive(cluster: OfflineCluster, source: Sourced): Sourced {
  try {
    return { ...source, object: cluster.receive(source.object) };
  } catch (error) {
    const fault = `${describeObject(source.object)}, or its CRD, has a field of the wrong type`;
    throw new InputError(`${placeOf(source)}: ${fault}: ${messageOf(error)}`);
  }
}

/** Judges each object as if it were being created in a cluster that holds all the others. */
export async function checkObjects(project: { hooks: Hook[]; crds: SourcedCrd[] }, check: Check): Promise<CheckReport> {
  const { objects, context, userInfo } = check;
  const crds = [...[...context, ...objects].filter(isCrd).map(checkedCrd), ...project.crds].map(({ object }) => object);
  const cluster = new OfflineCluster({ ...check, hooks: project.hooks, crds });
  const received = objects.map((source) => receive(cluster, source));
  for (const source of context) cluster.store.put(receive(cluster, source).object);
  for (const { object } of received) cluster.store.put(object);

  async function checkOne({ object, file, line }: Sourced): Promise<CheckedObject> {
    // Reads from memory never reach the event loop, where timers are waiting.
    await setImmediate();
    const verdict = await admitOffline(cluster, { object, operation: 'CREATE', userInfo, dryRun: true });
    if (groupKind(object) === 'Namespace') cluster.store.put(verdict.object);
    const { apiVersion, kind, metadata } = object;
    const changed = patchBetween(object, verdict.object).map(({ path }) => path);
    const name = metadata.name ?? metadata.generateName;
    const { allowed, findings } = verdict;
    return { file, line, apiVersion, kind, namespace: metadata.namespace, name, allowed, findings, changed };
  }

  // Namespaces go first, as the labels that mutators give them decide which hooks see their objects.
  const namespaces = new Map<Sourced, CheckedObject>();
  for (const source of received)
    if (groupKind(source.object) === 'Namespace') namespaces.set(source, await checkOne(source));
  const checked = await pMap(received, (source) => namespaces.get(source) ?? checkOne(source), { concurrency });
  const misspelt = misspeltKindFinder(cluster.mapper);
  const ofKinds = [...objects, ...context].flatMap((source) => {
    const doubt = misspelt(source.object);
    return doubt ? `${placeOf(source)}: ${doubt}` : [];
  });
  const doubts = [...ofKinds, ...[...cluster.store.assumptions].sort()];
  return { allowed: checked.every(({ allowed }) => allowed), objects: checked, doubts };
}
