/** What the API server does to an object as it stores it, for `deliver`. */
import { cloneJson, jsonEqual } from '../core/json.ts';
import { KubeError } from '../kube/errors.ts';
import { type AnyObject, describeObject, groupOf } from '../kube/objects.ts';
import { rootSchemaOf } from '../schema/custom/structural.ts';
import { validateCustom } from '../schema/custom/validate.ts';
import { describeFinding, isError } from '../schema/field.ts';
import { applyDefaults } from '../simulator/defaults.ts';
import type { OfflineCluster } from '../simulator/offline-cluster.ts';

/** Custom kinds have a generation. Of the built-in ones, those that a controller acts on are in these groups. */
const groupsWithGeneration = /^(apps|batch|policy|networking\.k8s\.io|.*\..*(?<!\.k8s\.io))$/;

/** Throws a 422 if a pruned and defaulted object does not fit the schema of its CRD. */
export function checkSchema(object: AnyObject, { mapper }: OfflineCluster): void {
  const schema = rootSchemaOf(mapper.crdVersion(object));
  const errors = schema && validateCustom(object, schema, mapper.resource(object).namespaced).filter(isError);
  if (!errors?.length) return;
  const message = `${describeObject(object)} is invalid: ${errors.map(describeFinding).join('; ')}`;
  throw new KubeError({ code: 422, reason: 'Invalid', message });
}

/** The generation that `object` has once it replaces `live`. It rises with a change outside `metadata` and `status`. */
export function generationAfter(live: AnyObject | undefined, object: AnyObject): number | undefined {
  if (!groupsWithGeneration.test(groupOf(object.apiVersion))) return undefined;
  const specOf = ({ apiVersion: _version, metadata: _metadata, status: _status, ...rest }: AnyObject): object => rest;
  return live ? (live.metadata.generation ?? 1) + Number(!jsonEqual(specOf(live), specOf(object))) : 1;
}

/** A custom object is pruned, defaulted and checked, and its status is written only through the subresource. */
export function asStored(
  cluster: OfflineCluster,
  written: AnyObject,
  live?: AnyObject,
  subresource?: string,
): AnyObject {
  let object = written;
  const version = cluster.mapper.crdVersion(written);
  if (version?.subresources?.status) {
    object = cloneJson(
      subresource === 'status' && live ? { ...live, status: written.status } : { ...written, status: live?.status },
    );
    if (object.status === undefined) delete object.status;
  }
  if (version) checkSchema(applyDefaults(object, cluster.mapper), cluster);
  const generation = generationAfter(live, object);
  return generation ? { ...object, metadata: { ...object.metadata, generation } } : object;
}
