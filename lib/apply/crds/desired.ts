/** Builds the CRD to send, and compares it with the live one. */
import { digestJson } from '../../core/digest.ts';
import { isRecord, type JsonRecord, jsonEqual } from '../../core/json.ts';
import { convertedByLabel } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import { ownEntry } from '../managed-fields.ts';
import { digestAnnotation, labelled, revisionAnnotation } from '../metadata.ts';
import type { Converter } from '../run.ts';

type Crd = CustomResourceDefinition;
type Conversion = Crd['spec']['conversion'];

export const isConverted = (crd: Crd, { crdNames }: Converter): boolean => crdNames.includes(crd.metadata.name);

const usesWebhook = (crd: Crd | undefined): boolean => crd?.spec.conversion?.strategy === 'Webhook';

/** Drops a placeholder caBundle. It would replace the injected certificate, which the API server refuses. */
function withoutPlaceholder(conversion: Conversion): Conversion {
  if (!conversion?.webhook?.clientConfig) return conversion;
  const { caBundle, ...clientConfig } = conversion.webhook.clientConfig;
  if (Buffer.from(caBundle ?? '', 'base64').includes('-----BEGIN CERTIFICATE-----')) return conversion;
  return { ...conversion, webhook: { ...conversion.webhook, clientConfig } };
}

/**
 * The `spec.conversion` that points at the project's converter, if the CRD needs one. A live one is kept as it is:
 * registration moves it once the new URL has answered, and removes it once no stored object needs it.
 */
function ownConversion(manifest: Crd, live: Crd | undefined, converter: Converter, project: string): Conversion {
  const current = usesWebhook(live) ? live?.spec.conversion : undefined;
  if (isConverted(manifest, converter)) return current ?? converter.conversion?.(manifest.metadata.name);
  return live?.metadata.labels?.[convertedByLabel] === project ? current : undefined;
}

export function desiredCrd(manifest: Crd, live: Crd | undefined, converter: Converter, settings: Settings): Crd {
  const own = ownConversion(manifest, live, converter, settings.name);
  const spec = { ...manifest.spec, conversion: own ?? withoutPlaceholder(manifest.spec.conversion) };
  const { apiVersion, kind } = manifest;
  const metadata = { ...manifest.metadata, namespace: undefined };
  if (own && (!usesWebhook(live) || live?.metadata.labels?.[convertedByLabel] === settings.name)) {
    metadata.labels = { ...metadata.labels, [convertedByLabel]: settings.name };
  }
  const crd = labelled({ apiVersion, kind, metadata, spec }, settings.name, {
    [revisionAnnotation]: settings.revision,
  });
  // The digest shows that a field has left the file. The converter's URL holds a token, so it is kept out.
  const digest = digestJson([crd.metadata, { ...spec, conversion: own ? 'own' : spec.conversion }]);
  return labelled(crd, settings.name, { [digestAnnotation]: digest });
}

/** With no converter, the API server would relabel objects as another version, and drop the fields that differ. */
export const lacksConverter = (desired: Crd, converter: Converter): boolean =>
  isConverted(desired, converter) && !usesWebhook(desired) && desired.spec.versions.length > 1;

export function isUpToDate(live: Crd, desired: Crd, project: string): boolean {
  // `versions` is owned as a whole, so any edit to a schema takes its ownership from us.
  const ownSpec = ownEntry(live, project)?.fieldsV1?.['f:spec'] ?? {};
  return Object.hasOwn(ownSpec, 'f:versions') && covers(live, desired);
}

const isEmpty = (value: unknown): boolean =>
  typeof value === 'object' && value !== null ? Object.values(value).every(isEmpty) : !value;

const isNumeric = (value: unknown): boolean => typeof value === 'number' || typeof value === 'bigint';

/** Whether `live` has every value of `desired`, allowing for a server that adds defaults and drops empty values. */
function covers(live: unknown, desired: unknown): boolean {
  if (live === undefined) return isEmpty(desired);
  if (desired === undefined || desired === null) return true;
  if (Array.isArray(desired)) {
    return Array.isArray(live) && live.length === desired.length && desired.every((item, at) => covers(live[at], item));
  }
  if (isRecord(desired)) {
    return (
      isRecord(live) &&
      Object.keys(desired).every((key) => covers(Object.hasOwn(live, key) ? live[key] : undefined, desired[key]))
    );
  }
  // A schema's bounds are stored as floating point.
  return isNumeric(live) && isNumeric(desired) ? Number(live) === Number(desired) : live === desired;
}

/** Whether a live schema stores and accepts all that `desired` does. Descriptions may differ. */
function schemaCovers(live: unknown, desired: unknown): boolean {
  if (!isRecord(live) || !isRecord(desired)) return covers(live, desired);
  const {
    description: _text,
    properties = {},
    items,
    additionalProperties,
    required = [],
    enum: values,
    ...rest
  } = desired;
  const includes = (list: unknown, item: unknown): boolean => (list as unknown[]).some((each) => jsonEqual(each, item));
  const propertyCovers = ([name, schema]: [string, unknown]): boolean => {
    const other = (live.properties as JsonRecord | undefined)?.[name];
    return other !== undefined && schemaCovers(other, schema);
  };
  return (
    covers(live, rest) &&
    ((live.required ?? []) as unknown[]).every((name) => includes(required, name)) &&
    (!live.enum || Boolean((values as unknown[] | undefined)?.every((value) => includes(live.enum, value)))) &&
    Object.entries(properties as JsonRecord).every(propertyCovers) &&
    schemaCovers(live.items, items) &&
    schemaCovers(live.additionalProperties, additionalProperties)
  );
}

/** Whether a controller that was written for `desired` can work with `live`, which may have more versions and fields. */
export const servesAllOf = ({ spec: live }: Crd, { spec: desired }: Crd): boolean =>
  live.scope === desired.scope &&
  live.names.kind === desired.names.kind &&
  desired.versions.every(({ name, served, schema, subresources }) => {
    const version = live.versions.find((each) => each.name === name && each.served);
    const hasSubresources = Object.keys(subresources ?? {}).every((key) => key in (version?.subresources ?? {}));
    return (
      !served || (version && hasSubresources && schemaCovers(version.schema?.openAPIV3Schema, schema?.openAPIV3Schema))
    );
  });
