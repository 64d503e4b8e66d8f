import { isSecret, mask, secretMasker } from '../core/redact.ts';
import { printLine } from '../core/terminal.ts';
import { printYaml } from '../core/yaml/index.ts';
import { type AnyObject, lastAppliedAnnotation } from '../kube/objects.ts';
import { oneLine } from './findings.ts';

const mapValues = (map: object | undefined, shown: (value: unknown, key: string) => string): object | undefined =>
  map && Object.fromEntries(Object.entries(map).map(([key, value]) => [key, shown(value, key)]));

/** Any other object is returned as it is. A Secret's annotations may quote its values, present or past. */
export function maskSecret(object: AnyObject): AnyObject {
  if (!isSecret(object)) return object;
  const masked = secretMasker([object]);
  const annotations = mapValues(object.metadata.annotations, (text, key) =>
    key === lastAppliedAnnotation ? mask : masked(String(text ?? '')),
  );
  const [data, stringData] = [object.data, object.stringData].map((values) => mapValues(values, () => mask));
  return { ...object, metadata: { ...object.metadata, annotations } as AnyObject['metadata'], data, stringData };
}

/** Prints one YAML document, under a comment that says where it came from. */
export function printObject(object: AnyObject, place: string): void {
  printLine(`---\n# Source: ${oneLine(place)}\n${printYaml(maskSecret(object)).slice(0, -1)}`);
}
