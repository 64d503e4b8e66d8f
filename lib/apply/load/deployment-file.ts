/** kluctl's deployment.yaml, without templating. */

import { existsSync } from 'node:fs';
import { join, relative } from 'node:path';
import * as z from 'zod';
import { InputError } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { labelValuePattern } from '../../core/names.ts';
import { checked } from '../../core/schema-check.ts';
import { readText } from '../../core/text-file.ts';
import { parseYaml } from '../../core/yaml/index.ts';
import { placeOfPath } from '../../core/yaml/place.ts';
import { resolutionSchema } from './conflict-rules.ts';

const unsupported = (...keys: string[]) =>
  Object.fromEntries(keys.map((key) => [key, z.never('is a kluctl feature that podless does not have').optional()]));

/** A key whose entries are all commented out reads as null. */
const listOf = <T extends z.ZodType>(item: T) =>
  z
    .array(item)
    .nullish()
    .transform((list) => list ?? []);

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
    ...unsupported('git', 'oci', 'vars', 'args', 'passVars', 'when'),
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
  ...unsupported('vars', 'args', 'when', 'ignoreForDiff', 'sealedSecrets'),
  deployments: listOf(itemSchema),
  tags,
  commonLabels: stringMap,
  commonAnnotations: stringMap,
  overrideNamespace: z.string().min(1).optional(),
  conflictResolution: listOf(resolutionSchema),
});

export type DeploymentItem = z.output<typeof itemSchema>;
export type DeploymentFile = z.output<typeof fileSchema> & { file: string };

export function refuseTemplating(text: string, file: string, pattern: RegExp): void {
  const found = pattern.exec(text);
  if (!found) return;
  const line = text.slice(0, found.index).split('\n').length;
  throw new InputError(`${file}:${line}: Jinja templating ("${found[0].trim()}") is not supported`);
}

/** Undefined when the folder has no deployment.yaml, or when that file is an ordinary manifest. */
export function readDeploymentFile(folder: string, base: string): DeploymentFile | undefined {
  const path = ['deployment.yaml', 'deployment.yml'].map((name) => join(folder, name)).find(existsSync);
  if (!path) return undefined;
  const file = relative(base, path);
  const text = readText(path, file);
  if (/^deployments\s*:/m.test(text))
    refuseTemplating(
      text.replace(/^\s*?#.*/gm, (comment) => comment.replace(/[^\n]/g, '')),
      file,
      /\{[{%]/,
    );
  const [first, second] = parseYaml(text, file);
  if (!isRecord(first?.value) || 'kind' in first.value || 'apiVersion' in first.value) return undefined;
  if (second) throw new InputError(`${file}:${second.line}: a second document starts here, but the file holds one`);
  return { ...checked(fileSchema, first.value, (at) => placeOfPath(file, text, at)), file };
}
