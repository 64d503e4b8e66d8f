import { distance } from 'fastest-levenshtein';
import pMap from 'p-map';
import type { Operation } from 'rfc6902';
import { fieldAsWritten, parseField } from '../admission/field-path.ts';
import type { HookFinding } from '../admission/findings.ts';
import { patchBetween } from '../admission/patch.ts';
import { InputError, messageOf } from '../core/errors.ts';
import type { UserInfo } from '../hooks/admission.ts';
import type { Hook } from '../hooks/index.ts';
import { checkedCrd, type SourcedCrd } from '../kube/crd-files.ts';
import { placeOf, type Sourced } from '../kube/object-files.ts';
import { type AnyKind, type AnyObject, describeObject, groupKind, groupOf, type ObjectName } from '../kube/objects.ts';
import { isCrd } from '../kube/rest-mapper.ts';
import { type AdmissionResult, simulateAdmission } from './admit.ts';
import { withEdits } from './as-written.ts';
import { OfflineCluster, type OfflineOptions } from './offline-cluster.ts';

export interface CheckOptions extends Omit<OfflineOptions, 'hooks' | 'crds'> {
  objects: Sourced[];
  /** Objects that hooks can read, and that are not checked. */
  context: Sourced[];
  userInfo: UserInfo;
  keepsMutated?: boolean;
}

export interface CheckFinding extends HookFinding {
  /** The line of its field, or else of its object. */
  line: number;
}

export interface CheckedObject extends Pick<Sourced, 'file' | 'line'>, AnyKind, ObjectName {
  allowed: boolean;
  findings: CheckFinding[];
  /** The validators and mutators that ran on it, or on its Pods. */
  hooks: string[];
  /** What the mutators changed, as JSON pointers. Values are left out, as they may be a Secret's. */
  changed: string[];
  /** With `keepsMutated`: the object as written with the mutators' edits, and the patch that its Pods will get. */
  mutated?: { object: AnyObject; podPatch: Operation[] };
}

export interface CheckReport {
  allowed: boolean;
  objects: CheckedObject[];
  /** Warnings that come from no hook: kinds that look misspelt, and what was assumed of objects that are not in the files. */
  doubts: string[];
}

/** Under `strict` a warning fails too, unless an exception approves it. */
export const failsCheck = ({ verdict, softened }: HookFinding, strict: boolean): boolean =>
  verdict === 'deny' || (strict && softened !== 'exception');

// Hooks may wait on the network.
const concurrency = 16;

/** Nothing has checked the object, or its CRD, against a schema, so any field may be of the wrong type. */
function refuseMalformed(source: Sourced, error: unknown): never {
  const fault = `${describeObject(source.object)}, or its CRD, has a field of the wrong type`;
  throw new InputError(`${placeOf(source)}: ${fault}: ${messageOf(error)}`);
}

function receive(cluster: OfflineCluster, source: Sourced): Sourced {
  try {
    return { ...source, object: cluster.receive(source.object) };
  } catch (error) {
    return refuseMalformed(source, error);
  }
}

const nameOf = ({ apiVersion, kind }: AnyKind): string => `${apiVersion} ${kind}`;

const folded = (text: string): string => text.normalize('NFKC').trim().toLowerCase();

function resembles(written: AnyKind, known: AnyKind): boolean {
  const group = folded(groupOf(written.apiVersion));
  // A group with a dot may be a third party's, which is free to reuse the name of a built-in kind.
  const sameGroup = !group.includes('.') || group === groupOf(known.apiVersion);
  return sameGroup && distance(folded(written.kind), folded(known.kind)) <= (known.kind.length < 10 ? 1 : 2);
}

/** No hook matches a misspelt kind or a removed version, so such an object would otherwise pass in silence. */
function misspeltKinds(sources: Sourced[], known: AnyKind[]): string[] {
  // HorizontalPodAutoscaler is the one built-in kind with two stable versions.
  const names = new Set([...known.map(nameOf), 'autoscaling/v1 HorizontalPodAutoscaler']);
  return sources.flatMap((source) => {
    const name = nameOf(source.object);
    const meant = !names.has(name) && known.find((kind) => resembles(source.object, kind));
    return meant ? `${placeOf(source)}: ${name} is not a known kind; did you mean ${nameOf(meant)}?` : [];
  });
}

/** `source` holds the object as it was written. */
function reportOn(source: Sourced, result: AdmissionResult, hooks: string[], keepsMutated = false): CheckedObject {
  const { object: written, file, line, lineOf } = source;
  const { allowed, received, object, pod } = result;
  const findings = result.findings.map((finding) => {
    const field = finding.field && fieldAsWritten(finding.field, object, written);
    return { ...finding, line: (field && lineOf?.(parseField(field))) || line };
  });
  const { apiVersion, kind, metadata } = received;
  const { namespace, name = metadata.generateName as string } = metadata;
  const changed = patchBetween(received, object).map(({ path }) => path);
  const checked = { file, line, apiVersion, kind, namespace, name, allowed, findings, hooks, changed };
  if (!keepsMutated) return checked;
  const podPatch = pod ? patchBetween(pod.received, pod.object) : [];
  return { ...checked, mutated: { object: withEdits(written, received, object) as AnyObject, podPatch } };
}

/** Admits each object as if it were being created in a cluster that holds all the others. */
export async function checkObjects(
  project: { hooks: Hook[]; crds: SourcedCrd[] },
  check: CheckOptions,
): Promise<CheckReport> {
  const { objects, context, userInfo } = check;
  const inFiles = [...context, ...objects].filter(({ object }) => isCrd(object) && object.apiVersion.endsWith('/v1'));
  const crds = [...inFiles.map(checkedCrd), ...project.crds].map(({ object }) => object);
  const cluster = new OfflineCluster({ ...check, hooks: project.hooks, crds });
  const received = new Map(objects.map((source) => [source, receive(cluster, source).object]));
  for (const source of context) cluster.store.put(receive(cluster, source).object);
  for (const object of received.values()) cluster.store.put(object);

  async function checkOne(source: Sourced): Promise<CheckedObject> {
    const object = received.get(source) as AnyObject;
    const request = { object, operation: 'CREATE', userInfo, dryRun: true } as const;
    const hooks = new Set<string>();
    const result = await simulateAdmission(cluster, request, { onReview: (hook) => hooks.add(hook) }).catch((error) =>
      refuseMalformed(source, error),
    );
    if (groupKind(object) === 'Namespace') cluster.store.put(result.object);
    return reportOn(source, result, [...hooks], check.keepsMutated);
  }

  // Namespaces go first, as the labels that mutators give them decide which hooks see their objects.
  const namespaces = new Map<Sourced, CheckedObject>();
  for (const source of objects)
    if (groupKind(source.object) === 'Namespace') namespaces.set(source, await checkOne(source));
  const checked = await pMap(objects, (source) => namespaces.get(source) ?? checkOne(source), { concurrency });
  const misspelt = misspeltKinds([...objects, ...context], cluster.mapper.servedKinds());
  const doubts = [...misspelt, ...[...cluster.store.assumptions].sort()];
  return { allowed: checked.every(({ allowed }) => allowed), objects: checked, doubts };
}
