/** kluctl's rules about single fields: who wins a conflict, and what a diff leaves out. */
import { JSONPath } from 'jsonpath-plus';
import { Pointer } from 'rfc6902/pointer.js';
import * as z from 'zod';
import { messageOf } from '../../core/errors.ts';
import { cloneJson } from '../../core/json.ts';
import { type AnyObject, groupOf } from '../../kube/objects.ts';
import type { ConflictRule, IgnoredFields, Path } from '../plan.ts';

type Action = ConflictRule['action'];

const oneOrMore = z
  .union([z.string().transform((one) => [one]), z.array(z.string())], 'expected text, or a list of it')
  .default([]);

const fieldsOfObjects = {
  fieldPath: oneOrMore,
  fieldPathRegex: oneOrMore,
  group: z.string().optional(),
  kind: z.string().optional(),
  namespace: z.string().optional(),
  name: z.string().optional(),
};

/** An entry of `ignoreForDiff` in deployment.yaml. */
export const diffRuleSchema = z
  .strictObject(fieldsOfObjects)
  .refine(
    ({ fieldPath, fieldPathRegex }) => fieldPath.length + fieldPathRegex.length > 0,
    'needs fieldPath or fieldPathRegex',
  );

export type DiffEntry = z.output<typeof diffRuleSchema>;

/** An entry of `conflictResolution` in deployment.yaml. */
export const resolutionSchema = z
  .strictObject({
    ...fieldsOfObjects,
    manager: oneOrMore,
    action: z.enum(['ignore', 'force-apply']),
  })
  .refine(
    ({ fieldPath, fieldPathRegex, manager }) => fieldPath.length + fieldPathRegex.length + manager.length > 0,
    'needs fieldPath, fieldPathRegex or manager',
  );

export type ResolutionEntry = z.output<typeof resolutionSchema>;

/** The fields of an object that a JSONPath names. */
function pathsOf(expression: string, object: AnyObject): Path[] {
  const path = expression.replace(/^\$?\.?/, '$.').replace(/^\$\.\[/, '$[');
  try {
    const pointers = JSONPath({ path, json: object, resultType: 'pointer', ignoreEvalErrors: true }) as string[];
    return pointers.map((pointer) => Pointer.fromJSON(pointer).tokens.slice(1));
  } catch (error) {
    throw new Error(`"${expression}" is not a JSONPath: ${messageOf(error)}`);
  }
}

const checkedPattern = (pattern: string): string => new RegExp(pattern).source;

const ignoreRulesFirst = (rules: ConflictRule[]): ConflictRule[] =>
  rules.toSorted((a, b) => Number(b.action === 'ignore') - Number(a.action === 'ignore'));

export const conflictAnnotation = /^kluctl\.io\/(force-apply|ignore-conflicts)(?:-(field|manager)(?:-\d+)?)?$/;

function annotatedRules(object: AnyObject, isSet: (annotation: string) => boolean): ConflictRule[] {
  return Object.entries(object.metadata.annotations ?? {}).flatMap(([key, value]): ConflictRule[] => {
    const [, verb, by] = conflictAnnotation.exec(key) ?? [];
    if (!verb) return [];
    const action: Action = verb === 'force-apply' ? verb : 'ignore';
    if (by === 'field') return [{ action, paths: pathsOf(value, object) }];
    if (by === 'manager') return [{ action, managerPattern: checkedPattern(value) }];
    return isSet(key) ? [{ action }] : [];
  });
}

function selects(entry: DiffEntry, object: AnyObject): boolean {
  const { name, namespace = 'default' } = object.metadata;
  const actual = { group: groupOf(object.apiVersion), kind: object.kind, name, namespace };
  return Object.entries(actual).every(([key, value]) => (entry[key as keyof typeof actual] ?? value) === value);
}

function configuredRules(object: AnyObject, entry: ResolutionEntry): ConflictRule[] {
  if (!selects(entry, object)) return [];
  const { action, fieldPath, fieldPathRegex, manager } = entry;
  return [
    ...fieldPath.map((path) => ({ action, paths: pathsOf(path, object) })),
    ...fieldPathRegex.map((pattern) => ({ action, fieldPattern: checkedPattern(pattern) })),
    ...manager.map((pattern) => ({ action, managerPattern: checkedPattern(pattern) })),
  ];
}

/** An object's rules, in order of precedence: annotations before `conflictResolution`, and ignore before force-apply. */
export function conflictRules(
  object: AnyObject,
  entries: ResolutionEntry[],
  isSet: (annotation: string) => boolean,
): ConflictRule[] | undefined {
  const rules = [annotatedRules(object, isSet), entries.flatMap((entry) => configuredRules(object, entry))]
    .flatMap(ignoreRulesFirst)
    .filter(({ paths }) => paths?.length !== 0);
  return rules.length > 0 ? rules : undefined;
}

export const diffAnnotation = /^kluctl\.io\/ignore-diff(?:-(field|field-regex)(?:-\d+)?)?$/;

/** What the diff of an object leaves out, by its annotations and by `ignoreForDiff`. */
export function ignoredInDiff(
  object: AnyObject,
  entries: DiffEntry[],
  isSet: (annotation: string) => boolean,
): IgnoredFields | undefined {
  const selected = entries.filter((entry) => selects(entry, object));
  const paths = selected.flatMap(({ fieldPath }) => fieldPath);
  const patterns = selected.flatMap(({ fieldPathRegex }) => fieldPathRegex);
  for (const [key, value] of Object.entries(object.metadata.annotations ?? {})) {
    const [annotation, by] = diffAnnotation.exec(key) ?? [];
    if (by) (by === 'field' ? paths : patterns).push(value);
    else if (annotation && isSet(key)) patterns.push('.');
  }
  for (const path of paths) pathsOf(path, object);
  return paths.length + patterns.length > 0 ? { paths, patterns: patterns.map(checkedPattern) } : undefined;
}

/** A copy without the ignored fields. A pattern is tried on each field's path, such as `spec.ports[0].port`. */
export function withoutFields(object: AnyObject, { paths, patterns }: IgnoredFields): AnyObject {
  const named = new Set(paths.flatMap((path) => pathsOf(path, object)).map((path) => path.join('\n')));
  const expressions = patterns.map((pattern) => new RegExp(pattern));
  function remove(parent: object, path: string[], printed: string): void {
    for (const [key, value] of Object.entries(parent)) {
      const field = Array.isArray(parent) ? `${printed}[${key}]` : `${printed}${printed && '.'}${key}`;
      const isIgnored = named.has([...path, key].join('\n')) || expressions.some((each) => each.test(field));
      if (isIgnored) Reflect.deleteProperty(parent, key);
      else if (typeof value === 'object' && value) remove(value, [...path, key], field);
    }
  }
  const copy = cloneJson(object);
  remove(copy, [], '');
  // A Secret must stay recognisable, so that its values are masked.
  return { ...copy, apiVersion: object.apiVersion, kind: object.kind, metadata: { ...copy.metadata } };
}
