import { objectMetadata, subdomain } from '../built-in/metadata.ts';
import { type Field, isError } from '../field.ts';
import { checkCelRules } from './cel.ts';
import type { Schema } from './structural.ts';
import { checkValue } from './values.ts';

export { validateCrd } from './definitions.ts';

const [namespacedMetadata, clusterMetadata] = [objectMetadata(subdomain, true), objectMetadata(subdomain, false)];

/** For an object that is pruned and defaulted, and whose metadata has the right types. */
export function validateCustom(object: Field, schema: Schema, namespaced: boolean): void {
  (namespaced ? namespacedMetadata : clusterMetadata)(object.at('metadata'));
  checkValue(object, { ...schema, 'x-kubernetes-embedded-resource': false });
  if (!object.report.findings.some(isError)) checkCelRules(object, schema);
}
