/** The types of a built-in kind's fields. The API server decodes such an object before admission, so they hold. */
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { packageRoot } from '../../core/own-files.ts';
import { type AnyKind, versionOf } from '../../kube/objects.ts';
import { builtInKinds } from '../../kube/rest-mapper.ts';
import type { Term } from './cel/terms.ts';

/** Any field may also be absent or null. */
export interface Schema {
  type: 'map' | 'list' | 'string' | 'integer' | 'boolean' | 'any';
  /** A map's field, or with no key any of its values. For a list, its items. */
  child(key?: string): Schema;
  /** Whether nothing in it can be an integer beyond 2^53, which a hook gets as a bigint. */
  isPlain(): boolean;
  /** For a Pod that is predicted from a template: when a field, or with no key any field, may not be the template's. */
  differs?(parent: Term, key?: string): Term;
}

export const anything: Schema = { type: 'any', child: () => anything, isPlain: () => false };

export const scalar = (type: Schema['type'], isPlain = true): Schema => ({ ...anything, type, isPlain: () => isPlain });

export const collectionOf = (type: 'map' | 'list', item: Schema): Schema => ({
  type,
  child: () => item,
  isPlain: () => item.isPlain(),
});

interface Attribute {
  baseName: string;
  type: string;
  format: string;
}

const load = createRequire(join(packageRoot, 'package.json'));

/** client-node's generated models list each field with its type. Only those that a hook reads are loaded. */
function modelSchema(model: string): Schema {
  const attributes = (): Attribute[] =>
    load(`@kubernetes/client-node/dist/gen/models/${model}.js`)[model].attributeTypeMap;
  return {
    type: 'map',
    child(key) {
      const attribute = attributes().find(({ baseName }) => baseName === key);
      return attribute ? schemaOfType(attribute.type, attribute.format) : anything;
    },
    // JSONSchemaProps contains itself.
    isPlain: () =>
      !model.includes('JSONSchema') && attributes().every(({ type, format }) => schemaOfType(type, format).isPlain()),
  };
}

function schemaOfType(type: string, format: string): Schema {
  const [, item, value] = /^Array<(.+)>$|^\{ \[key: string\]: (.+); \}$/.exec(type) ?? [];
  if (item) return collectionOf('list', schemaOfType(item, format));
  if (value) return collectionOf('map', schemaOfType(value, format));
  if (type === 'string' || type === 'Date') return scalar('string');
  if (type === 'boolean') return scalar('boolean');
  if (type === 'number' && format.startsWith('int')) return scalar('integer', format === 'int32');
  if (type === 'IntOrString') return scalar('any');
  return /V\d/.test(type) ? modelSchema(type) : anything;
}

/** A custom kind has none: its schema is enforced only after mutators, and may leave fields untyped. */
export function schemaOf({ apiVersion, kind }: AnyKind): Schema {
  if (!builtInKinds.some((known) => known.apiVersion === apiVersion && known.kind === kind)) return anything;
  return modelSchema(`${kind === 'Event' ? 'Core' : ''}${versionOf(apiVersion).replace('v', 'V')}${kind}`);
}
