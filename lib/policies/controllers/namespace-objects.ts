import * as z from 'zod/mini';
import { type AnyObject, type HookContext, type Kind, type KubeObject, watch } from '../../index.ts';
import { Namespace } from '../../kinds.ts';
import { groupKind } from '../../kube/objects.ts';
import { checkOptions, flag, listOf } from '../options.ts';
import { keep, labelsOf, type NamespaceContext, remove } from './managed.ts';
import {
  type ControllerOptions,
  controllerOptionNames,
  includesNamespace,
  type NamespaceScope,
  scopeSchemas,
} from './scope.ts';

/** The options of `namespaceObjects`, with some of those of `watch`. */
export interface NamespaceObjectsOptions extends ControllerOptions, NamespaceScope {
  /** The objects, with no namespace, or a function that makes them for a Namespace. */
  objects: AnyObject[] | ((namespace: Namespace, context: HookContext) => AnyObject[] | Promise<AnyObject[]>);
  /** The kinds that a function may return, and those of which old objects are still to be removed. */
  kinds?: Kind<KubeObject>[];
  /** Takes over an object of the same name that someone else made. Default: false. */
  adopt?: boolean;
}

const keyOf = (object: KubeObject): string => `${groupKind(object)}/${object.metadata.name}`;

/** Replacing one of these whole is refused or runs it again, and removing a claim deletes its data. */
const unsuitable = ['PersistentVolumeClaim', 'Pod', 'Job.batch'];

function kindSchema(more: Record<string, z.ZodMiniType> = {}): z.ZodMiniType {
  const namespaced = z.optional(z.literal(true, 'expected a kind whose objects are in a namespace'));
  return z
    .looseObject(
      { apiVersion: z.string(), kind: z.string(), namespaced, ...more },
      'expected an object with apiVersion and kind',
    )
    .check(
      z.refine(
        (kind) => !unsuitable.includes(groupKind(kind)),
        'a Pod, Job or PersistentVolumeClaim cannot be kept in this way',
      ),
    );
}

function objectsSchema(): z.ZodMiniType {
  const map = z.optional(z.record(z.string(), z.string('expected text'), 'expected a map'));
  const metadata = z.strictObject({
    name: z.string().check(z.minLength(1, 'expected a name')),
    labels: map,
    annotations: map,
  });
  return z
    .array(kindSchema({ metadata }), 'expected a list of objects, or a function that returns one')
    .check(
      z.refine(
        (objects) => new Set((objects as KubeObject[]).map(keyOf)).size === objects.length,
        'two objects have the same kind and name',
      ),
    );
}

async function prune(context: NamespaceContext, kind: Kind<KubeObject>, wanted: KubeObject[]): Promise<void> {
  const { object: namespace, kube, hook } = context;
  const keys = new Set(wanted.map(keyOf));
  const existing = await kube.list(kind, { namespace: namespace.metadata.name, labels: labelsOf(hook) });
  for (const live of existing) if (!keys.has(keyOf(live))) await remove(context, live);
}

/**
 * Keeps objects in each namespace: it makes them, undoes changes to them, and removes them when they no longer apply.
 *
 * @example
 * export const isolation = namespaceObjects({
 *   objects: [{ ...NetworkPolicy, metadata: { name: 'default-deny' }, spec: { podSelector: {}, policyTypes: ['Ingress'] } }],
 * });
 */
export function namespaceObjects(given: NamespaceObjectsOptions): ReturnType<typeof watch> {
  const isComputed = typeof given?.objects === 'function';
  const kindList = listOf(kindSchema(), 'kinds, such as NetworkPolicy');
  checkOptions(
    'namespaceObjects',
    given,
    {
      objects: isComputed ? z.unknown() : objectsSchema(),
      kinds: isComputed || given?.objects?.length === 0 ? kindList : z.optional(kindList),
      adopt: flag(),
      ...scopeSchemas(),
    },
    controllerOptionNames,
  );
  const {
    objects,
    kinds: listed = [],
    adopt = false,
    namespaces,
    namespaceSelector,
    excludeNamespaces,
    ...options
  } = given;
  const named: Kind<KubeObject>[] = [...(Array.isArray(objects) ? objects : []), ...listed];
  const kinds = new Map(
    named.map(({ apiVersion, kind, plural }) => [
      groupKind({ apiVersion, kind }),
      { apiVersion, kind, plural, namespaced: true },
    ]),
  );
  const owns = [...kinds.values()];

  async function objectsFor(namespace: Namespace, context: HookContext): Promise<AnyObject[]> {
    if (!includesNamespace(given, namespace)) return [];
    if (Array.isArray(objects)) return objects;
    const made = await objects(namespace, context);
    checkOptions('namespaceObjects', { objects: made }, { objects: objectsSchema() }, []);
    const unlisted = made.find((object) => !kinds.has(groupKind(object)));
    if (unlisted) throw new Error(`namespaceObjects: kinds: expected ${unlisted.kind}, which objects returned`);
    return made;
  }

  // The hook applies the scope itself. A filter of `watch` would hide the namespaces that a deploy takes out of it.
  const watching = { wake: true, resync: '10m', ...options, owns, writes: [...owns, ...(options.writes ?? [])] };
  return watch(Namespace, watching, async (context) => {
    if (context.type === 'Deleted' || context.object.metadata.deletionTimestamp) return;
    const wanted = await objectsFor(context.object, context);
    // One object that the API server refuses must not keep the namespace from getting the others.
    const failures: unknown[] = [];
    for (const object of wanted) await keep(context, object, adopt).catch((error) => failures.push(error));
    // An old object stays until what replaces it exists.
    if (failures.length > 0) throw new AggregateError(failures);
    for (const kind of owns) await prune(context, kind, wanted);
  });
}
