/** kluctl's deployment.yaml. */

import { relative } from 'node:path';
import * as z from 'zod';
import { InputError } from '../../../core/errors.ts';
import { isRecord } from '../../../core/json.ts';
import { labelValuePattern } from '../../../core/names.ts';
import { checked } from '../../../core/schema-check.ts';
import { readText } from '../../../core/text-file.ts';
import { parseYaml } from '../../../core/yaml/index.ts';
import { placeOfPath } from '../../../core/yaml/place.ts';
import { listOf, unsupported, yamlFileIn } from '../config-files.ts';
import { diffRuleSchema, resolutionSchema } from '../field-rules.ts';
import { conditionSchema, varsSchema } from './variables.ts';

export const isLabelValue = (text: string): boolean => text !== '' && labelValuePattern.test(text);

const tags = listOf(z.string().refine(isLabelValue, 'expected what a label can hold, such as "front-end"'));
const stringMap = z.record(z.string(), z.string('expected text; quote it')).nullish();

const referenceSchema = z
  .strictObject({
    group: z.string().optional(),
    kind: z.string().min(1).optional(),
    namespace: z.string().min(1).optional(),
    name: z.string().min(1),
  })
  .refine(({ group, kind }) => group !== undefined || kind, 'needs a group or a kind');

const itemSchema = z
  .strictObject({
    ...unsupported('git', 'oci', 'args', 'passVars'),
    vars: varsSchema,
    when: conditionSchema,
    path: z.string().min(1).optional(),
    include: z.string().min(1).optional(),
    recursive: z.boolean().optional(),
    barrier: z.boolean().optional(),
    message: z.string().optional(),
    tags,
    alwaysDeploy: z.boolean().optional(),
    skipDeleteIfTags: z.boolean().optional(),
    onlyRender: z.boolean().optional(),
    waitReadiness: z.boolean().optional(),
    waitReadinessObjects: listOf(referenceSchema),
    deleteObjects: listOf(referenceSchema),
  })
  .refine(({ path, include }) => !(path && include), 'has both path and include')
  .refine(
    ({ path, waitReadiness, recursive }) => path || !(waitReadiness || recursive),
    'waitReadiness and recursive need a path',
  );

const fileSchema = z.strictObject({
  ...unsupported('args', 'sealedSecrets'),
  vars: varsSchema,
  when: conditionSchema,
  ignoreForDiff: listOf(diffRuleSchema),
  deployments: listOf(itemSchema),
  tags,
  commonLabels: stringMap,
  commonAnnotations: stringMap,
  overrideNamespace: z.string().min(1).optional(),
  conflictResolution: listOf(resolutionSchema),
});

export type DeploymentItem = z.output<typeof itemSchema>;

export interface DeploymentFile extends z.output<typeof fileSchema> {
  path: string;
  /** What errors call it. */
  file: string;
  /** The file and line of a field. */
  placeOf(field: PropertyKey[]): string;
}

/** Tells a kluctl deployment.yaml from a manifest of that name. Either may be a template, and so not yet YAML. */
export function isDeploymentFile(text: string, file: string): boolean {
  if (/^(kind|apiVersion)\s*:/m.test(text)) return false;
  if (/^(deployments|vars)\s*:/m.test(text)) return true;
  const value = /\{%|\{\{/.test(text) ? undefined : parseYaml(text, file)[0]?.value;
  return isRecord(value) && !('kind' in value || 'apiVersion' in value);
}

/** Undefined when the folder has no deployment.yaml, or when that file is an ordinary manifest. */
export function readDeploymentFile(
  folder: string,
  base: string,
  template: (text: string, path: string) => string = (text) => text,
): DeploymentFile | undefined {
  const path = yamlFileIn(folder, 'deployment');
  if (!path) return undefined;
  const file = relative(base, path);
  const written = readText(path, file);
  if (!isDeploymentFile(written, file)) return undefined;
  const text = template(written, path);
  const [first, second] = parseYaml(text, file);
  if (second) throw new InputError(`${file}:${second.line}: a second document starts here, but the file holds one`);
  const placeOf = (field: PropertyKey[]): string => placeOfPath(file, text, field);
  return { ...checked(fileSchema, first?.value ?? {}, placeOf), path, file, placeOf };
}
