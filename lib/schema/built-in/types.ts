/**
 * Decodes built-in kinds as Go does. The types are in kubernetes.json, which scripts/generate-schemas.ts writes.
 * A type there is a struct's name, a scalar's name, `[]T` for a list or `{}T` for a map.
 */
import { isRecord } from '../../core/json.ts';
import { suggestion } from '../../core/schema-check.ts';
import { isQuantity, parseQuantity } from '../../kube/quantity.ts';
import { type Field, fitsBits, isInteger, type Value, wrongType } from '../field.ts';
import data from './kubernetes.json' with { type: 'json' };

/** A field that is not in every version has its type by version. */
type Struct = Record<string, string | Record<string, string>>;

const structs: Record<string, Struct> = data.types;

/** Returns the fault, if there is one. */
type Scalar = (value: Value) => string | undefined;

const ofType =
  (type: string): Scalar =>
  (value) =>
    typeof value === type ? undefined : wrongType(`a ${type}`, value);

const integer =
  (bits: number, expected = 'an integer'): Scalar =>
  (value) => {
    if (!isInteger(value)) return wrongType(expected, value);
    return fitsBits(value, bits) ? undefined : `does not fit in ${bits} bits`;
  };

/** Whether the year, month and day at the start of the text are in the calendar. */
export function isCalendarDay(text: string): boolean {
  const day = text.slice(0, 10);
  return new Date(`${day}T00:00:00Z`).toJSON()?.slice(0, 10) === day;
}

function time(fraction: string, example: string): Scalar {
  const zone = '(Z|[+-]([01]\\d|2[0-4]):([0-5]\\d|60))';
  const pattern = new RegExp(`^\\d{4}-\\d\\d-\\d\\dT([01]?\\d|2[0-3])(:[0-5]\\d){2}${fraction}${zone}$`);
  return (value) =>
    typeof value === 'string' && pattern.test(value) && isCalendarDay(value)
      ? undefined
      : `expected a time such as ${example}`;
}

export const isBase64 = (text: string): boolean => text.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(text);

/** Go skips line breaks in base64, and also takes bytes as a list of numbers. */
const isBytes = (value: Value): boolean =>
  typeof value === 'string'
    ? isBase64(value.replace(/[\r\n]/g, ''))
    : Array.isArray(value) && value.every((byte) => byte === null || (isInteger(byte) && byte >= 0 && byte < 256));

const amounts = new Map<unknown, number>();

/** A quantity as a number, or NaN. Parsing is slow, and manifests repeat the same few. */
export function amountOf(written: Value): number {
  if (!amounts.has(written)) {
    // Go reads a unit with no digits as 0.
    const text = typeof written === 'string' ? written.replace(/^ *([+-]|(?=[^ ]))/, '$&0') : written;
    amounts.set(written, isQuantity(text) ? parseQuantity(text) : Number.NaN);
  }
  return amounts.get(written) as number;
}

const int32OrString = integer(32, 'an integer or a string');
const anything: Scalar = () => undefined;

export const scalars = new Map<string, Scalar>(
  Object.entries({
    string: ofType('string'),
    boolean: ofType('boolean'),
    int32: integer(32),
    int64: integer(64),
    double: (value) => (typeof value === 'number' || isInteger(value) ? undefined : wrongType('a number', value)),
    byte: (value) => (isBytes(value) ? undefined : 'expected base64'),
    IntOrString: (value) => (typeof value === 'string' ? undefined : int32OrString(value)),
    Quantity: (value) => (Number.isNaN(amountOf(value)) ? 'expected a quantity such as 500m or 2Gi' : undefined),
    Time: time('([.,]\\d+)?', '2025-01-31T09:30:00Z'),
    MicroTime: time('[.,]\\d{6}', '2025-01-31T09:30:00.000000Z'),
    RawExtension: anything,
    FieldsV1: anything,
    JSON: anything,
  } satisfies Record<string, Scalar>),
);

const crdSchema = 'apiextensions.v1.JSONSchemaProps';

/** What a CRD may have in place of a schema. These have their own decoders, which let unknown fields pass. */
export const unions = new Map<string, (value: Value) => string>([
  ['JSONSchemaPropsOrBool', (value) => (typeof value === 'boolean' ? 'boolean' : crdSchema)],
  [
    'JSONSchemaPropsOrArray',
    (value) => (isRecord(value) ? crdSchema : Array.isArray(value) ? `[]${crdSchema}` : 'JSON'),
  ],
  [
    'JSONSchemaPropsOrStringArray',
    (value) => (isRecord(value) ? crdSchema : Array.isArray(value) ? '[]string' : 'JSON'),
  ],
]);

/** A struct's fields and their types, in one version of Kubernetes. */
export function fieldsOf(type: string, minor: number): Map<string, string> {
  const fields = new Map<string, string>();
  for (const [name, types] of Object.entries(structs[type] as Struct)) {
    const own = typeof types === 'string' ? types : types[`1.${minor}`];
    if (own) fields.set(name, own);
  }
  return fields;
}

function whyUnknown(type: string, name: string, minor: number): string {
  const struct = structs[type] as Struct;
  if (!Object.hasOwn(struct, name)) return `unknown field${suggestion(name, [...fieldsOf(type, minor).keys()])}`;
  return `unknown field in Kubernetes 1.${minor}; it is in ${Object.keys(struct[name] as object).join(', ')}`;
}

/** `strict` reports unknown fields too. */
type Decoder = (field: Field, strict: boolean) => void;

function structDecoder(type: string, minor: number): Decoder {
  const fields = fieldsOf(type, minor);
  return (field, strict) => {
    if (!isRecord(field.value)) return field.add('error', wrongType('a map', field.value));
    for (const name of Object.keys(field.value)) {
      const own = fields.get(name);
      if (own) decodeAs(own, field.at(name), strict);
      else if (strict) field.at(name).add('error', whyUnknown(type, name, minor));
    }
  };
}

function collectionDecoder(type: string): Decoder {
  const [fits, expected] = type.startsWith('[]') ? [Array.isArray, 'a list'] : [isRecord, 'a map'];
  const entryType = type.slice(2);
  return (field, strict) => {
    if (!fits(field.value)) return field.add('error', wrongType(expected, field.value));
    for (const entry of field.entries()) decodeAs(entryType, entry, strict);
  };
}

function decoderOf(type: string, minor: number): Decoder {
  if (/^(\[\]|\{\})/.test(type)) return collectionDecoder(type);
  const union = unions.get(type);
  if (union) return (field) => decodeAs(union(field.value), field, false);
  const scalar = scalars.get(type);
  if (!scalar) return structDecoder(type, minor);
  return (field) => {
    const fault = scalar(field.value);
    if (fault) field.error(fault);
  };
}

/** By minor version, then type. Each is made on first use. */
const decoders: Map<string, Decoder>[] = [];

/** Reports what Go's decoder would refuse. It takes null for any type. */
export function decodeAs(type: string, field: Field, strict: boolean): void {
  if (field.value === null || field.value === undefined) return;
  const { minor } = field.report;
  decoders[minor] ??= new Map();
  let decoder = decoders[minor].get(type);
  if (!decoder) {
    decoder = decoderOf(type, minor);
    decoders[minor].set(type, decoder);
  }
  decoder(field, strict);
}
