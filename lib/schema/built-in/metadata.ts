/** Names, labels, annotations and selectors. */
import { labelValuePattern, namespacePattern } from '../../core/names.ts';
import { versionOf } from '../../kube/objects.ts';
import type { Value } from '../field.ts';
import { all, each, forbidden, must, oneOf, type Rule, required, struct, when } from '../rules.ts';

const subdomainPattern = /^[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/;

export const isSubdomain = (text: string): boolean => text.length <= 253 && subdomainPattern.test(text);

function isQualifiedName(text: string): boolean {
  const slash = text.indexOf('/');
  const name = text.slice(slash + 1);
  return name !== '' && labelValuePattern.test(name) && (slash < 0 || isSubdomain(text.slice(0, slash)));
}

/** A null in a list or map of strings is decoded as the empty string. */
export const text = (holds: (text: string) => unknown, message: string): Rule =>
  must((value) => holds(value ?? ''), message);

const ends = 'with a letter or digit at each end';
const qualified = `must be up to 63 letters, digits, "-", "_" and ".", ${ends}, after an optional DNS name and "/"`;

export const dnsLabel = text(
  (name) => namespacePattern.test(name),
  `must be up to 63 lower-case letters, digits and "-", ${ends}`,
);
export const dns1035Label = all(
  dnsLabel,
  text((name) => !/^\d/.test(name), 'must start with a letter'),
);
export const kindName = text(
  (name) => /^[a-z]/i.test(name) && namespacePattern.test(name.toLowerCase()),
  'must be letters and digits, starting with a letter',
);
export const subdomain = text(isSubdomain, `must be up to 253 lower-case letters, digits, "-" and ".", ${ends}`);
export const pathSegment = text((name) => !/^\.\.?$|[/%]/.test(name), 'may not be "." or "..", or contain "/" or "%"');
export const qualifiedName = text(isQualifiedName, qualified);
export const labelValue = text(
  (value) => labelValuePattern.test(value),
  `must be empty, or up to 63 letters, digits, "-", "_" and ".", ${ends}`,
);

/** A rule for the keys of a map. */
export const keys = (holds: (key: string) => unknown, message: string): Rule =>
  each((entry) => holds(entry.key) || entry.add('error', `the key ${message}`));

export const labels = all(keys(isQualifiedName, qualified), each(labelValue));

const bytesOf = (map: Record<string, string | null>): number =>
  Object.entries(map).reduce((sum, [key, value]) => sum + Buffer.byteLength(key + (value ?? '')), 0);

export const annotations = all(
  keys((key) => isQualifiedName(key.toLowerCase()), qualified),
  must((map) => bytesOf(map) <= 256 * 1024, 'must be at most 256 KiB in all'),
);

const ownerReferences = all(
  each(
    struct({
      apiVersion: [required, must((value) => /^[^/]+$/.test(versionOf(value)), 'must be a version, or group/version')],
      kind: required,
      name: required,
      uid: required,
    }),
  ),
  must(
    // The API server first drops repeats of one owner.
    (owners: Value[]) => new Set(owners.filter((owner) => owner?.controller).map(({ uid }) => uid)).size <= 1,
    'may have only one controller',
  ),
);

const commonMetadata = struct({ labels, annotations, ownerReferences, finalizers: each(qualifiedName) });

/** An example of the names that the API server makes from a `generateName`. */
export const generatedName = (prefix = ''): string => `${prefix.slice(0, 58)}xxxxx`;

/** The metadata of an object whose kind has the given rule for names. */
export function objectMetadata(name: Rule, namespaced: boolean): Rule {
  const generated: Rule = (prefix) => {
    const example = prefix.with(generatedName(prefix.value));
    for (const { message } of example.trial(name)) prefix.error(`the generated name ${message}`);
  };
  const names = struct(
    { name, namespace: namespaced ? dnsLabel : [] },
    when((metadata) => !metadata.name, struct({ generateName: generated })),
  );
  return all(names, commonMetadata);
}

/** A label or node selector's requirement: the operator says whether it takes values. */
export const requirement = (operators: string[], values: Rule[]): Rule =>
  struct(
    { key: [required, qualifiedName], operator: [required, oneOf(...operators)], values },
    when(({ operator }) => operator === 'In' || operator === 'NotIn', struct({ values: required })),
    when(
      ({ operator }) => operator === 'Exists' || operator === 'DoesNotExist',
      struct({ values: forbidden('with this operator') }),
    ),
  );

export const setOperators = ['In', 'NotIn', 'Exists', 'DoesNotExist'];

export const labelSelector = struct({
  matchLabels: labels,
  matchExpressions: each(requirement(setOperators, [each(labelValue)])),
});
