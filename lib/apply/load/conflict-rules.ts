import { JSONPath } from 'jsonpath-plus';
import { Pointer } from 'rfc6902/pointer.js';
import * as z from 'zod';
import { messageOf } from '../../core/errors.ts';
import { type AnyObject, groupOf } from '../../kube/objects.ts';
import type { ConflictRule, Path } from '../plan.ts';

type Action = ConflictRule['action'];

const oneOrMore = z
  .union([z.string().transform((one) => [one]), z.array(z.string())], 'expected text, or a list of it')
  .default([]);

/** An entry of `conflictResolution` in deployment.yaml. */
export const resolutionSchema = z
  .strictObject({
    fieldPath: oneOrMore,
    fieldPathRegex: oneOrMore,
    manager: oneOrMore,
    group: z.string().optional(),
    kind: z.string().optional(),
    namespace: z.string().optional(),
    name: z.string().optional(),
    action: z.enum(['ignore', 'force-apply']),
  })
  .refine(
    ({ fieldPath, fieldPathRegex, manager }) => fieldPath.length + fieldPathRegex.length + manager.length > 0,
    'needs fieldPath, fieldPathRegex or manager',
  );

export type ResolutionEntry = z.output<typeof resolutionSchema>;

/** Only a field of the manifest can conflict, so a JSONPath is evaluated once, against the manifest. */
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

function configuredRules(object: AnyObject, entry: ResolutionEntry): ConflictRule[] {
  const { name, namespace = 'default' } = object.metadata;
  const actual = { group: groupOf(object.apiVersion), kind: object.kind, name, namespace };
  if (Object.entries(actual).some(([key, value]) => (entry[key as keyof typeof actual] ?? value) !== value)) return [];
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
