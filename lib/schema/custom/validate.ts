import type { AnyObject } from '../../kube/objects.ts';
import { objectMetadata, subdomain } from '../built-in/metadata.ts';
import { Field, isError, type SchemaFinding } from '../field.ts';
import { checkCelRules } from './cel.ts';
import type { Schema } from './structural.ts';
import { checkValue } from './values.ts';

export { validateCrd } from './definitions.ts';

const [namespacedMetadata, clusterMetadata] = [objectMetadata(subdomain, true), objectMetadata(subdomain, false)];

/** For an object that is pruned and defaulted, and whose metadata has the right types. */
export function validateCustom(stored: AnyObject, schema: Schema, namespaced: boolean): SchemaFinding[] {
  const object = new Field(stored);
  const { findings } = object.report;
  (namespaced ? namespacedMetadata : clusterMetadata)(object.at('metadata'));
  checkValue(object, { ...schema, 'x-kubernetes-embedded-resource': false });
  if (!findings.some(isError)) checkCelRules(object, schema);
  return findings;
}
