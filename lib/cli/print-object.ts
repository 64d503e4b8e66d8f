import { isRecord } from '../core/json.ts';
import { isSecret, mask, secretMasker } from '../core/redact.ts';
import { printLine } from '../core/terminal.ts';
import { printYaml } from '../core/yaml/index.ts';
import { type AnyObject, lastAppliedAnnotation } from '../kube/objects.ts';
import { oneLine } from './findings.ts';

const publicFields = ['apiVersion', 'kind', 'metadata', 'type', 'immutable'];

const mapValues = (map: object | undefined, shown: (value: unknown, key: string) => unknown): object | undefined =>
  map && Object.fromEntries(Object.entries(map).map(([key, value]) => [key, shown(value, key)]));

/** Masks all that it holds, whatever its shape. */
const maskAll = (value: unknown): unknown =>
  isRecord(value) ? mapValues(value, () => mask) : value === undefined || value === null ? value : mask;

/** Any other object is returned as it is. A Secret's annotations may quote its values, present or past. */
export function maskSecret(object: AnyObject): AnyObject {
  if (!isSecret(object)) return object;
  const masked = secretMasker([object]);
  const annotations = mapValues(object.metadata.annotations, (text, key) =>
    key === lastAppliedAnnotation ? mask : masked(String(text ?? '')),
  );
  // A misspelt field, such as `stringdata`, holds values too.
  const shown = mapValues(object, (value, key) => (publicFields.includes(key) ? value : maskAll(value)));
  return { ...shown, metadata: { ...object.metadata, annotations } } as AnyObject;
}

/** Prints one YAML document, under a comment that says where it came from. */
export function printObject(object: AnyObject, place: string): void {
  printLine(`---\n# Source: ${oneLine(place)}\n${printYaml(maskSecret(object)).slice(0, -1)}`);
}
