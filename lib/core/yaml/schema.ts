// kubectl's YAML is neither 1.1 nor 1.2: it has 1.1's booleans and octals, but no dates and no base-60 numbers.
import {
  binaryTag,
  boolYaml11Tag,
  defineScalarTag,
  FAILSAFE_SCHEMA,
  mapTag,
  mergeTag,
  NOT_RESOLVED,
  nullCoreTag,
  type Schema,
  seqTag,
} from 'js-yaml';
import { isRecord } from '../json.ts';

const numberStart = [...'0123456789+-.'];
const integer = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+|0|[1-9]\d*)$/i;
const float = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;
const notJson = /^([-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$/;
const strayUnderscore = /\D_|_(?!\d)/;

function resolveInteger(source: string): number | bigint | typeof NOT_RESOLVED {
  const [, sign, digits] = integer.exec(source.replaceAll('_', '')) ?? [];
  if (!digits) return NOT_RESOLVED;
  const size = BigInt(digits.replace(/^0(?=\d)/, '0o'));
  if (size > (sign ? 2n ** 63n : 2n ** 64n - 1n)) return NOT_RESOLVED;
  const value = sign === '-' ? -size : size;
  return size <= Number.MAX_SAFE_INTEGER ? Number(value) : value;
}

function resolveFloat(source: string): number | typeof NOT_RESOLVED {
  if (notJson.test(source)) throw new Error(`${source} is not a JSON number; quote it`);
  if (source.startsWith('.') && strayUnderscore.test(source)) return NOT_RESOLVED;
  const digits = source.replaceAll('_', '');
  return float.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : NOT_RESOLVED;
}

/** With the standard's `<<`, under which a map's own keys always win. */
export const standardMergeSchema: Schema = FAILSAFE_SCHEMA.withTags(
  nullCoreTag,
  boolYaml11Tag,
  mergeTag,
  defineScalarTag('tag:yaml.org,2002:int', {
    implicit: true,
    implicitFirstChars: numberStart,
    resolve: resolveInteger,
    identify: (value) => typeof value === 'bigint' || Number.isSafeInteger(value),
  }),
  defineScalarTag('tag:yaml.org,2002:float', {
    implicit: true,
    implicitFirstChars: numberStart,
    resolve: resolveFloat,
    identify: (value) => typeof value === 'number',
    represent: (value: number) => (Number.isInteger(value) ? value.toExponential() : String(value)),
  }),
  defineScalarTag(binaryTag.tagName, {
    resolve: (source) => Buffer.from(source, 'base64').toString(),
    identify: () => false,
  }),
  defineScalarTag('tag:yaml.org,2002:timestamp', { resolve: (source) => source, identify: () => false }),
);

const mergeKey = Symbol('<<');
const asValue = (value: unknown): unknown => (value === mergeKey ? '<<' : value);

function addPair(map: Record<string, unknown>, key: unknown, value: unknown): string {
  if (key === null) return 'a key is null; quote it';
  if (key !== mergeKey) return mapTag.addPair(map, key, asValue(value));
  const sources = [value].flat().reverse();
  if (!sources.every(isRecord)) return 'only maps can be merged';
  for (const [name, field] of sources.flatMap(Object.entries)) mapTag.addPair(map, name, field);
  return '';
}

/** In kubectl, `<<` overrides the keys that stand before it. */
export const kubectlSchema: Schema = FAILSAFE_SCHEMA.withTags(
  ...standardMergeSchema.tags.filter((tag) => tag !== mergeTag),
  defineScalarTag('!merge', {
    implicit: true,
    implicitFirstChars: ['<'],
    resolve: (source) => (source === '<<' ? mergeKey : NOT_RESOLVED),
    identify: () => false,
  }),
  { ...mapTag, addPair },
  { ...seqTag, addItem: (list: unknown[], item: unknown, index: number) => seqTag.addItem(list, asValue(item), index) },
);
