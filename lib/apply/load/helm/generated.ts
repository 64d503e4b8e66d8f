/** Finds the fields that a chart generates, such as passwords and certificates, by comparing two renders of it. */
import { digestJson } from '../../../core/digest.ts';
import { isRecord } from '../../../core/json.ts';
import { isSecret } from '../../../core/redact.ts';
import type { Sourced } from '../../../kube/object-files.ts';
import { type AnyObject, groupKind } from '../../../kube/objects.ts';
import { plainTextOf, withFields } from '../../generated.ts';
import { type FieldPath, type Generated, type GeneratedField, idOf } from '../../plan.ts';

export interface Source extends Sourced {
  generated?: Generated;
}

/** The paths of the strings and numbers that differ. A list's entries go by name where they can, as their order may change. */
function differences(first: unknown, second: unknown, path: FieldPath = []): FieldPath[] {
  if (typeof first === 'string' || typeof first === 'number') {
    return typeof second === typeof first && first !== second ? [path] : [];
  }
  if (Array.isArray(first) && Array.isArray(second)) {
    const byName = new Set(first.map((entry) => entry?.name ?? first[0]?.name)).size === first.length;
    return first.flatMap((entry, index) => {
      const name = byName && entry?.name === second[index]?.name ? entry?.name : undefined;
      return differences(entry, second[index], [...path, typeof name === 'string' ? { name } : index]);
    });
  }
  if (!isRecord(first) || !isRecord(second)) return [];
  return Object.keys(first).flatMap((key) => differences(first[key], second[key], [...path, key]));
}

const escaped = (text: string): string => text.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');

function commonLength(first: string[], second: string[]): number {
  const index = first.findIndex((character, at) => character !== second[at]);
  return index < 0 ? first.length : index;
}

/** Two random strings may share a character or two by chance, but not a whole word and its delimiter. */
function linePattern(first: string, second: string): string {
  if (first === second) return escaped(first);
  const start = first.slice(0, commonLength(first.split(''), second.split('')));
  const end = first.slice(first.length - commonLength(first.split('').reverse(), second.split('').reverse()));
  const before = /^.*\w{3}.*[\s:="']/.exec(start)?.[0] ?? '';
  const after = /[\s:@"',;].*\w{3}.*$/.exec(end)?.[0] ?? '';
  return `${escaped(before)}.*${escaped(after)}`;
}

const pemBlock = /-----BEGIN [^-]+-----[^-]*-----END /g;

/** For text such as a URL with a password in it: a pattern of the parts that are not generated. */
function patternOf(first: string, second: string): string | undefined {
  const [lines, others] = [first.split('\n'), second.split('\n')];
  if (lines.length !== others.length) return undefined;
  // Two certificates of the same second share lines, which an older one does not.
  const generatedPems = first.match(pemBlock)?.filter((block) => !second.includes(block)) ?? [];
  const pemLines = new Set(generatedPems.flatMap((block) => block.split('\n').slice(1, -1)));
  const pattern = lines
    .map((line, index) => (pemLines.has(line) ? '.*' : linePattern(line, others[index] as string)))
    .join('\n');
  return /\w/.test(pattern) ? pattern : undefined;
}

const isPem = (text: string): boolean =>
  text.trimStart().startsWith('-----BEGIN ') || text.startsWith('LS0tLS1CRUdJTi');
const withoutTimes = (text: string): string =>
  text.replace(/\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d[\d.]*( \S+ \S+ m=\S+)?|^\d{10,14}$/g, '');
const isPodAnnotation = (path: FieldPath): boolean => path.slice(-4, -1).join('.') === 'template.metadata.annotations';

function fieldsOf(object: AnyObject, other: AnyObject, path: FieldPath, randomNames: string[]): GeneratedField[] {
  const [first, second] = [plainTextOf(object, path), plainTextOf(other, path)] as [string, string];
  // The time of the render is meant to change, and so is a reference to an object that each render names anew.
  if (!isSecret(object) && withoutTimes(first) === withoutTimes(second)) return [];
  if (randomNames.some((name) => first.includes(name))) return [];
  const stored = isSecret(object) && path[0] === 'stringData' ? ['data', ...path.slice(1)] : path;
  return [isPem(first) ? { path: stored, certificate: true } : { path: stored, pattern: patternOf(first, second) }];
}

/**
 * Marks the generated fields of the first render. A checksum of a generated Secret, in a Pod template, would restart
 * the Pods on every deploy, so it becomes a checksum of the configuration that is not generated.
 */
export function markGenerated(first: Sourced[], second: Sourced[], release: string): Source[] {
  const others = new Map(second.map(({ object }) => [idOf(object), object]));
  const randomNames = first.flatMap(({ object }) => (others.has(idOf(object)) ? [] : object.metadata.name));
  const compared = first.map((source) => {
    const other = others.get(idOf(source.object)) ?? source.object;
    return { source, other, paths: differences(source.object, other) };
  });
  const configuration = compared
    .filter(({ source: { object } }) => ['Secret', 'ConfigMap'].includes(groupKind(object)) && others.has(idOf(object)))
    .map(({ source, paths }) => withFields(source.object, paths, () => ''));
  const checksum = digestJson(configuration, 64);
  return compared.map(({ source, other, paths }) => {
    const fields = paths
      .filter((path) => !isPodAnnotation(path))
      .flatMap((path) => fieldsOf(source.object, other, path, randomNames));
    const object = withFields(source.object, paths.filter(isPodAnnotation), () => checksum);
    return { ...source, object, generated: fields.length > 0 ? { release, fields } : undefined };
  });
}
