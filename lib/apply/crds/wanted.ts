import { digestJson } from '../../core/digest.ts';
import { convertedByLabel } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import { covers } from './covers.ts';
import { ownEntry } from './guards.ts';
import { digestAnnotation, marked, revisionAnnotation } from './marks.ts';

type Crd = CustomResourceDefinition;
type Conversion = Crd['spec']['conversion'];

/** The project's own converter. */
export interface Converter {
  /** The CRDs whose kinds have convert hooks. */
  crdNames: string[];
  /** Absent in the CLI, which knows no endpoint. */
  conversion?: Conversion;
  answers: boolean;
}

export const isConverted = (crd: Crd, { crdNames }: Converter): boolean => crdNames.includes(crd.metadata.name);

const usesWebhook = (crd: Crd | undefined): boolean => crd?.spec.conversion?.strategy === 'Webhook';

/** A placeholder would replace the certificate that something else injects, and the API server refuses that. */
function withoutPlaceholder(conversion: Conversion): Conversion {
  if (!conversion?.webhook?.clientConfig) return conversion;
  const { caBundle, ...clientConfig } = conversion.webhook.clientConfig;
  if (Buffer.from(caBundle ?? '', 'base64').includes('-----BEGIN CERTIFICATE-----')) return conversion;
  return { ...conversion, webhook: { ...conversion.webhook, clientConfig } };
}

/**
 * The conversion by which a CRD calls the project's converter, if it is to. One that is there is sent back as it is:
 * registration moves it once the new URL has answered, and removes it once no stored object needs it.
 */
function ownConversion(written: Crd, live: Crd | undefined, converter: Converter, project: string): Conversion {
  const current = usesWebhook(live) ? live?.spec.conversion : undefined;
  if (isConverted(written, converter)) return current ?? converter.conversion;
  return live?.metadata.labels?.[convertedByLabel] === project ? current : undefined;
}

/** The CRD as it is to be sent. */
export function wantedCrd(written: Crd, live: Crd | undefined, converter: Converter, settings: Settings): Crd {
  const own = ownConversion(written, live, converter, settings.name);
  const spec = { ...written.spec, conversion: own ?? withoutPlaceholder(written.spec.conversion) };
  const { apiVersion, kind } = written;
  const metadata = { ...written.metadata, namespace: undefined };
  if (own && (!usesWebhook(live) || live?.metadata.labels?.[convertedByLabel] === settings.name)) {
    metadata.labels = { ...metadata.labels, [convertedByLabel]: settings.name };
  }
  const crd = marked({ apiVersion, kind, metadata, spec }, settings.name, { [revisionAnnotation]: settings.revision });
  // The digest shows that a field has left the file. The converter's URL holds a token, so it is kept out.
  const digest = digestJson([crd.metadata, { ...spec, conversion: own ? 'own' : spec.conversion }]);
  return marked(crd, settings.name, { [digestAnnotation]: digest });
}

/** With no converter, the API server would relabel objects as another version, and drop the fields that differ. */
export const lacksConverter = (wanted: Crd, converter: Converter): boolean =>
  isConverted(wanted, converter) && !usesWebhook(wanted) && wanted.spec.versions.length > 1;

export function isInPlace(live: Crd, wanted: Crd, project: string): boolean {
  // `versions` is owned as a whole, so whoever adds anything to a schema takes it from us.
  const ownSpec = ownEntry(live, project)?.fieldsV1?.['f:spec'] ?? {};
  return Object.hasOwn(ownSpec, 'f:versions') && covers(live, wanted);
}
