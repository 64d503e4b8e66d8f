/** The API server's validation of CRDs themselves. */
import { cloneJson, isRecord } from '../../core/json.ts';
import { clientConfig } from '../built-in/config.ts';
import { dns1035Label, keys, kindName, subdomain, text } from '../built-in/metadata.ts';
import { Field, isError, type Value } from '../field.ts';
import { all, each, forbidden, must, oneOf, type Rule, required, struct, unique, when } from '../rules.ts';
import { compilePattern } from './formats.ts';
import { pruneAndDefault, type Schema } from './structural.ts';
import { checkValue } from './values.ts';

const unsupported = forbidden('in a CRD');

function mapKeysAreSure(schema: Field): void {
  const { properties, required: needed } = schema.value.items ?? {};
  for (const key of schema.at('x-kubernetes-list-map-keys').entries()) {
    const property = properties?.[key.value];
    if (!property) key.error('must be a property of the items');
    else if (property.default === undefined && !needed?.includes(key.value))
      key.error('must be required, or have a default');
  }
}

const keywords = struct(
  {
    type: oneOf('string', 'boolean', 'integer', 'number', 'array', 'object'),
    pattern: must(compilePattern, "must be a regular expression in Go's syntax"),
    uniqueItems: must((set) => !set, 'may not be true; use x-kubernetes-list-type: set'),
    items: must((items) => !Array.isArray(items), 'must be one schema, not a list'),
    $ref: unsupported,
    $schema: unsupported,
    id: unsupported,
    'x-kubernetes-preserve-unknown-fields': must(Boolean, 'must be true, or be left out'),
    'x-kubernetes-list-type': oneOf('atomic', 'set', 'map'),
    'x-kubernetes-map-type': oneOf('atomic', 'granular'),
    'x-kubernetes-validations': each(struct({ rule: required })),
  },
  when(
    (schema) => !schema['x-kubernetes-int-or-string'] && !schema['x-kubernetes-preserve-unknown-fields'],
    struct({ type: required }),
  ),
  when(({ type }) => type === 'array', struct({ items: required })),
  when(
    ({ properties }) => Object.keys(properties ?? {}).length > 0,
    struct({ additionalProperties: must((others) => others === true, 'may not be set with properties') }),
  ),
  when(
    (schema) => schema['x-kubernetes-list-type'] === 'map',
    struct({ 'x-kubernetes-list-map-keys': required }),
    mapKeysAreSure,
  ),
);

function defaultFits(field: Field): void {
  const schema: Schema = field.value;
  if (schema.default === undefined || schema.default === null) return;
  const copy = new Field(cloneJson(schema.default), field.report);
  pruneAndDefault(copy.value, schema);
  const [fault] = copy.trial((value) => checkValue(value, schema)).filter(isError);
  if (fault) field.at('default').error(`does not fit the schema: ${fault.field} ${fault.message}`.replace(':  ', ': '));
}

function structural(schema: Field): void {
  const { findings } = schema.report;
  const before = findings.length;
  keywords(schema);
  const inner = [schema.at('items'), schema.at('additionalProperties')].filter(({ value }) => isRecord(value));
  for (const child of [...schema.at('properties').entries(), ...inner]) {
    if (child.value) structural(child);
    else child.error('must be a schema');
  }
  if (findings.length === before) defaultFits(schema);
}

const root = struct({
  type: oneOf('object'),
  properties: struct({
    metadata: struct({
      properties: keys((key) => key === 'name' || key === 'generateName', 'must be name or generateName'),
    }),
  }),
});

const column = struct({
  name: required,
  type: [required, oneOf('integer', 'number', 'string', 'boolean', 'date')],
  jsonPath: [required, text((path) => path.startsWith('.'), 'must start with "."')],
});

const version = struct({
  name: [required, dns1035Label],
  schema: [required, struct({ openAPIV3Schema: [required, structural, root] })],
  additionalPrinterColumns: each(column),
  subresources: struct({ scale: struct({ specReplicasPath: required, statusReplicasPath: required }) }),
});

const spec = struct({
  group: [required, subdomain, text((group) => group.includes('.'), 'must be a domain with at least one dot')],
  scope: [required, oneOf('Namespaced', 'Cluster')],
  names: [
    required,
    struct({
      plural: [required, dns1035Label],
      singular: dns1035Label,
      kind: [required, kindName],
      listKind: kindName,
      shortNames: each(dns1035Label),
      categories: each(dns1035Label),
    }),
  ],
  versions: [
    required,
    each(version),
    unique('name'),
    must((versions: Value[]) => versions.filter((each) => each?.storage).length === 1, 'needs one storage version'),
  ],
  preserveUnknownFields: must((set) => !set, 'may not be true; use x-kubernetes-preserve-unknown-fields'),
  conversion: struct(
    { strategy: [required, oneOf('None', 'Webhook')], webhook: struct({ clientConfig }) },
    when(
      ({ strategy }) => strategy === 'Webhook',
      struct({ webhook: [required, struct({ clientConfig: required, conversionReviewVersions: required })] }),
    ),
  ),
});

const approval = 'api-approved.kubernetes.io';

function fitsGroup(crd: Field): void {
  const { group, names } = crd.value.spec ?? {};
  if (!group || !names?.plural) return;
  const metadata = crd.at('metadata');
  if (metadata.value.name !== `${names.plural}.${group}`) metadata.at('name').error(`must be ${names.plural}.${group}`);
  if (/(^|\.)(k8s|kubernetes)\.io$/.test(group)) required(metadata.at('annotations').entry(approval));
}

export const validateCrd: Rule = all(struct({ spec: [required, spec] }), fitsGroup);
