import pMap from 'p-map';
import type { Operation } from 'rfc6902';
import { fieldAsWritten, parseField } from '../admission/field-path.ts';
import type { HookFinding } from '../admission/findings.ts';
import { patchBetween } from '../admission/patch.ts';
import { InputError, messageOf } from '../core/errors.ts';
import type { UserInfo } from '../hooks/admission.ts';
import type { Hook } from '../hooks/index.ts';
import { checkedCrd, isWellFormedCrd, type SourcedCrd } from '../kube/crd-files.ts';
import { placeOf, type Sourced } from '../kube/object-files.ts';
import { type AnyKind, type AnyObject, describeObject, groupKind, type ObjectName } from '../kube/objects.ts';
import { isCrd } from '../kube/rest-mapper.ts';
import { type SchemaFinding, Schemas } from '../schema/index.ts';
import { type AdmissionResult, simulateAdmission } from './admit.ts';
import { withEdits } from './as-written.ts';
import { OfflineCluster, type OfflineOptions } from './offline-cluster.ts';
import { isDenial } from './review.ts';
import { describeRivals, nearestTo, rivalsAmong } from './rivals.ts';

export interface CheckOptions extends Omit<OfflineOptions, 'hooks' | 'crds' | 'batchesReviews'> {
  objects: Sourced[];
  /** Objects that hooks can read, and that are not checked. */
  context: Sourced[];
  userInfo: UserInfo;
  /** Default: the newest that podless knows. */
  kubernetesVersion?: string;
  /** Default: true. */
  schema?: boolean;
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
  /** What could not be checked, and what was assumed of objects that are not in the files. */
  doubts: string[];
}

interface Decoded {
  source: Sourced;
  findings: HookFinding[];
  /** The object as the first webhook receives it, and as hooks read it. Absent if it cannot be decoded. */
  received?: Sourced;
}

/** Under `strict` a warning fails too, unless an exception approves it. */
export const failsCheck = ({ verdict, softened }: HookFinding, strict: boolean): boolean =>
  verdict === 'deny' || (strict && softened !== 'exception');

// Hooks may wait on the network.
const concurrency = 16;

/** Defaulting trusts the types of fields, which nothing has checked in `--with`, in a CRD, or without schemas. */
function refuseMalformed(source: Sourced, error: unknown): never {
  const fault = `${describeObject(source.object)} could not be checked; it or its CRD may have a field of the wrong type`;
  throw new InputError(`${placeOf(source)}: ${fault}: ${messageOf(error)}`);
}

function receive(cluster: OfflineCluster, source: Sourced): AnyObject {
  try {
    return cluster.receive(source.object);
  } catch (error) {
    return refuseMalformed(source, error);
  }
}

/** A malformed CRD among the checked objects is left out, as its schema findings say what is wrong with it. */
function crdsIn({ objects, context, schema = true }: CheckOptions): SourcedCrd[] {
  const checked = objects.filter(({ object }) => !schema || (isCrd(object) && isWellFormedCrd(object)));
  return [...context, ...checked]
    .filter(({ object }) => isCrd(object) && object.apiVersion.endsWith('/v1'))
    .map(checkedCrd);
}

/** What is reported of an object that the API server would refuse before it calls any webhook. */
function refused(
  { object: written }: Sourced,
  findings: HookFinding[],
  namespace: string | undefined,
): AdmissionResult {
  const object = { ...written, metadata: { ...written.metadata, namespace } };
  return { allowed: false, findings, received: object, object };
}

/** `source` holds the object as it was written. */
function reportOn(source: Sourced, result: AdmissionResult, hooks: string[], keepsMutated?: boolean): CheckedObject {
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
  const { objects, context, userInfo, kubernetesVersion, schema = true } = check;
  const crds = [...crdsIn(check), ...project.crds].map(({ object }) => object);
  const cluster = new OfflineCluster({ ...check, hooks: project.hooks, crds, batchesReviews: true });
  const schemas = schema ? new Schemas({ kubernetesVersion, crds }) : undefined;
  // Many objects may raise one doubt, which is given once, with the place of the first.
  const doubts = new Map<string, string>();

  function findingsOf(source: Sourced, found: SchemaFinding[] = []): HookFinding[] {
    return found.flatMap(({ severity, message, field }) => {
      if (severity !== 'doubt')
        return { hook: 'schema', verdict: severity === 'error' ? 'deny' : 'warn', message, ...(field && { field }) };
      if (!doubts.has(message)) doubts.set(message, `${placeOf(source)}: ${message}`);
      return [];
    });
  }

  const decoded = objects.map((source): Decoded => {
    const findings = findingsOf(source, schemas?.decode(source.object));
    if (findings.some(isDenial)) return { source, findings };
    return { source, findings, received: { ...source, object: receive(cluster, source) } };
  });
  const stored = decoded.flatMap(({ received }) => received ?? []);
  const known = context.map((source) => ({ ...source, object: receive(cluster, source) }));
  for (const { object } of [...known, ...stored]) cluster.store.put(object);

  async function checkOne({ source, findings, received }: Decoded): Promise<CheckedObject> {
    // A misspelt Secret is not known for one, so such an object is never kept for printing.
    if (!received) return reportOn(source, refused(source, findings, cluster.namespaceOf(source.object)), [], false);
    const { object } = received;
    const hooks = new Set<string>();
    const result = await simulateAdmission(
      cluster,
      { object, operation: 'CREATE', userInfo, dryRun: true },
      {
        onReview: (hook) => hooks.add(hook),
        validate: async (mutated) => findingsOf(source, await schemas?.validate(mutated)),
      },
    ).catch((error) => refuseMalformed(source, error));
    if (groupKind(object) === 'Namespace') {
      received.object = result.object;
      cluster.store.put(result.object);
    }
    return reportOn(source, { ...result, findings: [...findings, ...result.findings] }, [...hooks], check.keepsMutated);
  }

  const results = new Map<Decoded, CheckedObject>();
  const checkAll = (some: Decoded[]): Promise<unknown> =>
    pMap(some, async (each) => results.set(each, await checkOne(each)), { concurrency });
  // Namespaces go first, as the labels that mutators give them decide which hooks see their objects.
  await checkAll(decoded.filter(({ source }) => groupKind(source.object) === 'Namespace'));
  const others = decoded.filter((each) => !results.has(each));
  const rivals = rivalsAmong(stored, known);
  for (const [file, some] of Map.groupBy(others, ({ source }) => (rivals.size > 0 ? source.file : ''))) {
    if (rivals.size > 0) cluster.store.choose = nearestTo(file, rivals, cluster.store.assumptions);
    await checkAll(some);
  }
  // Schemas are the same for all files.
  const rivalCrds = [...rivals.values()].filter((each) => each.some(({ object }) => isCrd(object))).map(describeRivals);
  const checked = decoded.map((each) => results.get(each) as CheckedObject);
  return {
    allowed: checked.every(({ allowed }) => allowed),
    objects: checked,
    doubts: [...doubts.values(), ...rivalCrds, ...[...cluster.store.assumptions].sort()],
  };
}
