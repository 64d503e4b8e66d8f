/** Reads and performs the object operations that a hook writes to KUBERNETES_PATCH_PATH. */
import * as z from 'zod/mini';
import { messageOf } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { poll } from '../../core/poll.ts';
import { parseYaml } from '../../core/yaml/index.ts';
import type { KubeClient, Target } from '../../kube/client.ts';
import type { Resource } from '../../kube/discovery.ts';
import { type AnyObject, describeObject } from '../../kube/objects.ts';
import { permissionHint } from './cluster.ts';
import { applyFilter } from './jq.ts';
import { checkedOutput, jsonValues } from './output-files.ts';

const text = z.string().check(z.minLength(1, 'is empty'));
const flag = z.nullish(z.boolean());

/** A value may also be given as YAML or JSON text. */
const orText = <Schema extends z.ZodMiniType>(schema: Schema): z.ZodMiniType<z.output<Schema>> =>
  z.pipe(
    z.transform((value) => (typeof value === 'string' ? parseYaml(value, 'embedded text')[0]?.value : value)),
    schema,
  );

const metadata = z.looseObject({ name: z.optional(z.string()), namespace: z.nullish(z.string()) });
const target = { apiVersion: z.nullish(z.string()), kind: text, name: text, namespace: z.nullish(z.string()) };
const patching = { ...target, subresource: z.nullish(z.string()), ignoreMissingObject: flag, ignoreHookError: flag };

const operationSchema = z.discriminatedUnion(
  'operation',
  [
    z.object({
      operation: z.enum(['Create', 'CreateIfNotExists', 'CreateOrUpdate']),
      object: orText(z.looseObject({ apiVersion: text, kind: text, metadata })),
    }),
    z.object({ operation: z.enum(['Delete', 'DeleteInBackground', 'DeleteNonCascading']), ...target }),
    z.object({
      operation: z.literal('MergePatch'),
      ...patching,
      mergePatch: orText(z.custom<object>(isRecord, 'expected a map')),
    }),
    z.object({
      operation: z.literal('JSONPatch'),
      ...patching,
      jsonPatch: orText(z.array(z.looseObject({ op: text, path: z.string() }))),
    }),
    z.object({ operation: z.literal('JQPatch'), ...patching, jqFilter: text }),
  ],
  'expected a map whose operation is Create, CreateIfNotExists, CreateOrUpdate, Delete, DeleteInBackground, DeleteNonCascading, MergePatch, JSONPatch or JQPatch',
);

export type ObjectOperation = z.output<typeof operationSchema>;

function documentsIn(source: string): unknown[] {
  try {
    return [...jsonValues(source)];
  } catch {
    return parseYaml(source, 'as YAML').map(({ value }) => value);
  }
}

/** Concatenated JSON objects, or YAML documents. Throws if any is invalid, so that none is performed. */
export const readOperations = (source: string): ObjectOperation[] =>
  documentsIn(source).map((document, index) => checkedOutput(operationSchema, document, `operation ${index + 1}`));

type Creation = Extract<ObjectOperation, { object: unknown }>;
type Patch = Extract<ObjectOperation, { operation: `${string}Patch` }>;
type Deletion = Exclude<ObjectOperation, Creation | Patch>;

const deleteTimeoutMs = 20_000;
const deletePollMs = 250;
const propagations = { Delete: 'Foreground', DeleteInBackground: 'Background', DeleteNonCascading: 'Orphan' } as const;

/** Not `hasCode`, because hooks and the CLI that runs them are bundled apart. */
const codeOf = (error: unknown): unknown => (error as { code?: unknown }).code;

async function resourceOf(client: KubeClient, apiVersion: string | null | undefined, kind: string): Promise<Resource> {
  const resource = await client.servedByName({ apiVersion: apiVersion ?? '', kind });
  if (!resource) throw new Error(`the cluster does not serve ${kind}${apiVersion ? ` in ${apiVersion}` : ''}`);
  return resource;
}

async function create(client: KubeClient, { operation, object: given }: Creation): Promise<void> {
  const resource = await resourceOf(client, given.apiVersion, given.kind);
  // An object from a snapshot carries these, and the server refuses them on a create.
  const metadata = { ...given.metadata, resourceVersion: undefined, uid: undefined, managedFields: undefined };
  const object = { ...given, kind: resource.kind, metadata } as unknown as AnyObject;
  const { name, namespace } = object.metadata;
  if (resource.namespaced && !namespace) throw new Error('it needs metadata.namespace');
  try {
    await client.create(object);
  } catch (error) {
    // A full quota refuses a create before the server sees that the object exists.
    const exists = operation !== 'Create' && name && (await client.get(resource, { name, namespace }).catch(() => {}));
    if (!exists) throw error;
    if (operation === 'CreateOrUpdate') await client.update(resource, { name, namespace }, () => object);
  }
}

async function remove(client: KubeClient, resource: Resource, target: Target, { operation }: Deletion): Promise<void> {
  const propagation = propagations[operation];
  const found = await client.delete(resource, { ...target, propagation });
  if (!found || propagation !== 'Foreground') return;
  // An object without a deletionTimestamp is a new one of the same name.
  const isGone = async () => !(await client.get(resource, target))?.metadata.deletionTimestamp || undefined;
  const timeout = client.api.deadline.within(deleteTimeoutMs);
  const gone = (await isGone()) ?? (await poll(timeout, isGone, { intervalMs: deletePollMs, immediate: false }));
  if (!gone) throw new Error('it is still there, held by a finalizer or a dependent');
}

async function filtered(jqFilter: string, live: AnyObject): Promise<AnyObject> {
  const [result] = await applyFilter(jqFilter, [live]);
  if (result instanceof Error) throw result;
  if (!isRecord(result)) throw new Error('jqFilter must give one object');
  return result as AnyObject;
}

const subresourceOf = ({ subresource }: Patch): string | undefined => subresource?.replace(/^\//, '') || undefined;

async function patch(client: KubeClient, resource: Resource, object: Target, operation: Patch): Promise<void> {
  const target = { ...object, subresource: subresourceOf(operation) };
  try {
    if ('jqFilter' in operation) await client.update(resource, target, (live) => filtered(operation.jqFilter, live));
    else await client.patch(resource, target, 'mergePatch' in operation ? operation.mergePatch : operation.jsonPatch);
  } catch (error) {
    if (!operation.ignoreMissingObject || codeOf(error) !== 404) throw error;
  }
}

const isPatch = (operation: ObjectOperation): operation is Patch => operation.operation.endsWith('Patch');

async function perform(client: KubeClient, operation: ObjectOperation): Promise<void> {
  if ('object' in operation) return create(client, operation);
  const resource = await resourceOf(client, operation.apiVersion, operation.kind);
  const target = { name: operation.name, namespace: operation.namespace ?? undefined };
  return isPatch(operation) ? patch(client, resource, target, operation) : remove(client, resource, target, operation);
}

function describe(operation: ObjectOperation): string {
  const { kind } = 'object' in operation ? operation.object : operation;
  const { name = '', namespace } = 'object' in operation ? operation.object.metadata : operation;
  return `${operation.operation} ${describeObject({ kind, metadata: { name, namespace: namespace ?? undefined } })}`;
}

/** Whether this is a status patch with `ignoreHookError`, which is applied even when the hook fails. */
export const appliesAfterFailure = (operation: ObjectOperation): boolean =>
  isPatch(operation) && Boolean(operation.ignoreHookError) && subresourceOf(operation) === 'status';

/** Performs the operations in order. One that fails does not stop the rest; the failures are thrown together. */
export async function performOperations(client: KubeClient, operations: ObjectOperation[]): Promise<void> {
  const failures: string[] = [];
  for (const operation of operations) {
    await perform(client, operation).catch((error) => {
      const hint = permissionHint(messageOf(error));
      failures.push(`${describe(operation)}: ${messageOf(error)}${hint ? ` (${hint})` : ''}`);
    });
  }
  if (failures.length > 0) throw new Error(failures.join('; '));
}
