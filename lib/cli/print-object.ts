import { isRecord } from '../core/json.ts';
import { mask, secretMasker } from '../core/redact.ts';
import { printLine } from '../core/terminal.ts';
import { printYaml } from '../core/yaml/index.ts';
import { type AnyObject, lastAppliedAnnotation } from '../kube/objects.ts';
import { oneLine } from './findings.ts';

/** Those of a Secret, and those of its metadata. */
const publicFields = new Set([
  ...['apiVersion', 'kind', 'type', 'immutable'],
  ...['name', 'generateName', 'namespace', 'labels', 'finalizers', 'ownerReferences'],
]);

const mapValues = (map: object | undefined, shown: (value: unknown, key: string) => unknown): object | undefined =>
  map && Object.fromEntries(Object.entries(map).map(([key, value]) => [key, shown(value, key)]));

/** Masks all that it holds, whatever its shape. */
const maskAll = (value: unknown): unknown =>
  isRecord(value) ? mapValues(value, () => mask) : value === undefined || value === null ? value : mask;

/** Any other object is returned as it is. A Secret's annotations may quote its values, present or past. */
export function maskSecret(object: AnyObject): AnyObject {
  // Without schemas, a misspelt kind or field gets this far, and holds values all the same.
  if (!/^secrets?$/i.test(object.kind)) return object;
  const masked = secretMasker([object]);
  const annotations = mapValues(object.metadata.annotations, (text, key) =>
    key === lastAppliedAnnotation ? mask : masked(String(text ?? '')),
  );
  const shown = (fields: object): object | undefined =>
    mapValues(fields, (value, key) => (publicFields.has(key) ? value : maskAll(value)));
  return { ...shown(object), metadata: { ...shown(object.metadata), annotations } } as AnyObject;
}

/** Prints one YAML document, under a comment that says where it came from. */
export function printObject(object: AnyObject, place: string): void {
  printLine(`---\n# Source: ${oneLine(place)}\n${printYaml(maskSecret(object)).slice(0, -1)}`);
}
