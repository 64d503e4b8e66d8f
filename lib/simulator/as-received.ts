/** What the API server makes of an object before any webhook sees it. */
import { cloneJson } from '../core/json.ts';
import type { Schema } from '../hooks/kinds/structural.ts';
import { type AnyObject, groupKind, groupOf } from '../kube/objects.ts';
import { builtInKinds, type RestMapper } from '../kube/rest-mapper.ts';
import { admitPod, applyBuiltInDefaults } from './built-in-defaults.ts';
import { conformToSchema } from './custom-defaults.ts';
import { dropEmptyFields } from './empty-fields.ts';

const builtInGroups = new Set(builtInKinds.map(({ apiVersion }) => groupOf(apiVersion)));

/** A CRD is built in too, but its schemas hold arbitrary JSON. */
const isBuiltIn = ({ apiVersion, kind }: AnyObject): boolean =>
  builtInGroups.has(groupOf(apiVersion)) && kind !== 'CustomResourceDefinition';

/** Edits the object. The API server does this again after each webhook that changes it. */
export function applyDefaults(object: AnyObject, mapper: RestMapper): AnyObject {
  const schema = mapper.crdVersion(object)?.schema?.openAPIV3Schema;
  dropEmptyFields(isBuiltIn(object) ? object : object.metadata);
  if (schema) conformToSchema(object, schema as Schema);
  else applyBuiltInDefaults(object);
  return object;
}

/** A copy with its defaults, and with a namespace if and only if its kind has one. */
export function asReceived(written: AnyObject, mapper: RestMapper, defaultNamespace: string): AnyObject {
  const object = cloneJson(written);
  if (mapper.resource(object).namespaced) object.metadata.namespace ||= defaultNamespace;
  else delete object.metadata.namespace;
  applyDefaults(object, mapper);
  if (groupKind(object) === 'Pod') admitPod(object);
  return object;
}

/** What the API server does to a new object between the mutators and the validators. */
export function asCreated(mutated: AnyObject, mapper: RestMapper): AnyObject {
  const { resourceVersion: _version, deletionTimestamp: _deleted, ...metadata } = mutated.metadata;
  metadata.name ||= `${metadata.generateName}xxxxx`;
  const object: AnyObject = { ...mutated, metadata };
  if (mapper.crdVersion(object)?.subresources?.status) delete object.status;
  else if (object.status && isBuiltIn(object)) object.status = {};
  return object;
}
