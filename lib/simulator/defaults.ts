/** The defaulting and pruning that the API server does before a webhook sees an object. */
import { cloneJson, isRecord } from '../core/json.ts';
import { applyBuiltInDefaults, completePod } from '../kube/built-in-defaults.ts';
import { type AnyObject, groupKind, groupOf } from '../kube/objects.ts';
import { builtInKinds, type RestMapper } from '../kube/rest-mapper.ts';
import { generatedName } from '../schema/built-in/metadata.ts';
import { pruneAndDefault, rootSchemaOf } from '../schema/custom/structural.ts';

/** Go maps, which are omitted when empty. Any other `{}`, such as `emptyDir` or `podSelector`, is a struct and stays. */
const maps = new Set([
  ...['labels', 'annotations', 'matchLabels', 'nodeSelector', 'limits', 'requests'],
  ...['data', 'stringData', 'binaryData', 'parameters', 'volumeAttributes'],
]);

/** Fields that are omitted when false, 0 or ''. Pointer fields, such as `privileged` and `runAsUser`, keep those values. */
const omittedWhenZero = new Set([
  ...['hostNetwork', 'hostPID', 'hostIPC', 'hostPort', 'tty', 'stdin', 'stdinOnce', 'readOnly', 'paused'],
  ...['initialDelaySeconds', 'minReadySeconds', 'image', 'imagePullPolicy', 'value', 'subPath', 'workingDir'],
  ...['serviceAccountName', 'priorityClassName', 'nodeName', 'host', 'clusterIP', 'loadBalancerIP', 'nodePort'],
]);

function isEmpty(key: string, value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (isRecord(value)) return maps.has(key) && Object.keys(value).length === 0;
  return value === null || (!value && omittedWhenZero.has(key));
}

/** Drops what Go's `omitempty` would, in place. Charts often leave such fields, as in `limits: {}` and `tls: []`. */
function dropEmptyFields(value: unknown): void {
  if (Array.isArray(value)) for (const item of value) dropEmptyFields(item);
  if (!isRecord(value)) return;
  for (const key in value) {
    const field = value[key];
    if (isEmpty(key, field)) delete value[key];
    // A null in a map of strings is decoded as the empty string.
    else if (maps.has(key) && isRecord(field)) for (const name in field) field[name] ??= '';
    else dropEmptyFields(field);
  }
}

const builtInGroups = new Set(builtInKinds.map(({ apiVersion }) => groupOf(apiVersion)));

/** CRDs are left out, because their schemas hold arbitrary JSON, in which empty values matter. */
const isBuiltIn = ({ apiVersion, kind }: AnyObject): boolean =>
  builtInGroups.has(groupOf(apiVersion)) && kind !== 'CustomResourceDefinition';

/** Defaults the object in place. The API server does this again after each webhook that changes it. */
export function applyDefaults(object: AnyObject, mapper: RestMapper): AnyObject {
  const schema = rootSchemaOf(mapper.crdVersion(object));
  dropEmptyFields(isBuiltIn(object) ? object : object.metadata);
  if (schema) pruneAndDefault(object, schema);
  else applyBuiltInDefaults(object);
  return object;
}

/** The namespace that an object is created in. Undefined for a cluster-scoped kind. */
export const namespaceFor = (written: AnyObject, mapper: RestMapper, defaultNamespace: string): string | undefined =>
  mapper.resource(written).namespaced ? written.metadata.namespace || defaultNamespace : undefined;

/** A copy as the first webhook would receive it: defaulted, and with a namespace only if its kind is namespaced. */
export function asReceived(written: AnyObject, mapper: RestMapper, defaultNamespace: string): AnyObject {
  const object = cloneJson(written);
  const namespace = namespaceFor(written, mapper, defaultNamespace);
  if (namespace) object.metadata.namespace = namespace;
  else delete object.metadata.namespace;
  if (groupKind(object) !== 'Pod') return applyDefaults(object, mapper);
  dropEmptyFields(object);
  completePod(object);
  return object;
}

/** A new object as validators receive it: with its name generated, and without the fields that a creation cannot set. */
export function asCreated(mutated: AnyObject, mapper: RestMapper): AnyObject {
  const { resourceVersion: _version, deletionTimestamp: _deleted, ...metadata } = mutated.metadata;
  metadata.name ||= generatedName(metadata.generateName);
  const object: AnyObject = { ...mutated, metadata };
  if (mapper.crdVersion(object)?.subresources?.status) delete object.status;
  else if (object.status && isBuiltIn(object)) object.status = {};
  return object;
}
