import * as z from 'zod/mini';
import { jsonEqual } from '../core/json.ts';
import { accessControlGroups } from '../core/names.ts';
import { compareText } from '../core/text.ts';
import { ensureStateNamespace } from '../kube/claim.ts';
import { ignoring } from '../kube/errors.ts';
import { type AnyObject, groupKind, groupOf } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { StateStore } from '../kube/state.ts';
import { flyoverAnnotation, translationAnnotation, valueAnnotation } from './application.ts';
import type { Component } from './roll-up.ts';
import { healthAnnotations, writeEach } from './store.ts';

/** Annotating a Deployment raises its generation. This records a generation that only our annotations caused. */
const generationAnnotation = 'podless.dev/annotated-generation';

const componentAnnotations = [valueAnnotation, flyoverAnnotation, translationAnnotation];

/** A component to annotate, with the annotations that it has now. */
export interface AnnotationTarget {
  component: Component;
  uid?: string;
  annotations: Record<string, string | undefined>;
  /** For a Deployment whose controller has observed its spec: the generation that our write will give it. */
  next?: { generation: number; resourceVersion?: string };
}

const isOwnGeneration = ({ metadata }: AnyObject): boolean =>
  metadata.generation !== undefined && metadata.annotations?.[generationAnnotation] === String(metadata.generation);

/** Hides a generation that our annotations caused, which would otherwise look like a rollout. */
export const withoutOwnGeneration = (object: AnyObject): AnyObject =>
  isOwnGeneration(object) ? { ...object, metadata: { ...object.metadata, generation: undefined } } : object;

/** Undefined for an object that is never annotated. */
export function annotationTargetOf(object: AnyObject, component: Component): AnnotationTarget | undefined {
  const { uid, annotations, generation = 0, resourceVersion, ownerReferences } = object.metadata;
  const kind = groupKind(object);
  // A patch of a Secret answers with its values, and a Deployment keeps copying its annotations to its ReplicaSet.
  if (kind === 'Secret' || (kind === 'ReplicaSet.apps' && ownerReferences?.length)) return undefined;
  if (accessControlGroups.includes(groupOf(object.apiVersion))) return undefined;
  const caughtUp =
    kind === 'Deployment.apps' && (isOwnGeneration(object) || object.status?.observedGeneration === generation);
  return {
    component,
    uid,
    annotations: Object.fromEntries(componentAnnotations.map((key) => [key, annotations?.[key]])),
    next: caughtUp ? { generation: generation + 1, resourceVersion } : undefined,
  };
}

const stateSchema = z.object({ annotated: z.array(z.object({ link: z.string(), uid: z.optional(z.string()) })) });

type Annotated = z.output<typeof stateSchema>['annotated'][number];

const annotatedStore = ({ client, settings }: Run): StateStore<z.output<typeof stateSchema>> =>
  new StateStore(client, settings.name, 'status', { version: 1, schema: stateSchema });

/** An object that is gone, replaced or changed since we read it is looked at again on the next run. */
const patchMetadata = ({ client }: Run, path: string, metadata: object): Promise<unknown> =>
  client.api
    .request({ method: 'PATCH', path, body: { metadata }, contentType: 'application/merge-patch+json' })
    .catch(ignoring(404, 409, 422));

function annotate(run: Run, { component, uid, next }: AnnotationTarget): Promise<unknown> {
  const annotations = { ...healthAnnotations(component), [generationAnnotation]: next && String(next.generation) };
  return patchMetadata(run, component.link, { uid, resourceVersion: next?.resourceVersion, annotations });
}

const removal = Object.fromEntries([...componentAnnotations, generationAnnotation].map((key) => [key, null]));

const inOrder = (entries: Annotated[]): { annotated: Annotated[] } => ({
  annotated: entries.toSorted((a, b) => compareText(a.link, b.link)),
});

/**
 * Writes the status annotations on components, and returns the failures. It removes them from former components only
 * if `listedAll`, since after a failed list an object that seems absent may still be a component.
 */
export async function annotateComponents(run: Run, targets: AnnotationTarget[], listedAll: boolean): Promise<string[]> {
  const store = annotatedStore(run);
  const known = await store.load();
  if (!known && targets.length === 0) return [];
  if (!known) await ensureStateNamespace(run.client, run.settings.name);
  const members = targets.map(({ component, uid }) => ({ link: component.link, uid }));
  const uids = new Set(members.map(({ uid }) => uid));
  const absent = new Set(known?.annotated.filter(({ uid }) => !uids.has(uid)));
  // Recorded before the writes, so that a killed run leaves no annotation that a later run cannot find.
  await store.save(inOrder([...members, ...absent]));

  const outdated = targets.filter((target) => !jsonEqual(healthAnnotations(target.component), target.annotations));
  const write = (target: AnnotationTarget): Promise<unknown> => annotate(run, target);
  const notWritten = await writeEach(run, outdated, ({ component }) => `could not annotate ${component.link}`, write);

  const clear = (entry: Annotated): Promise<unknown> =>
    patchMetadata(run, entry.link, { uid: entry.uid, annotations: removal }).then(() => absent.delete(entry));
  const notCleared = await writeEach(run, listedAll ? [...absent] : [], ({ link }) => `could not clear ${link}`, clear);
  await store.save(inOrder([...members, ...absent]));
  return [...notWritten, ...notCleared];
}
