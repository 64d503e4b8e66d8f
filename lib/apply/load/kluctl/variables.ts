/** A kluctl project's variables: the target and args of .kluctl.yaml, the cluster's `values`, and `vars`. */
import { relative } from 'node:path';
import * as z from 'zod';
import { InputError } from '../../../core/errors.ts';
import { isRecord, type JsonRecord } from '../../../core/json.ts';
import { checked, suggestion } from '../../../core/schema-check.ts';
import type { Settings } from '../../../core/settings/index.ts';
import { readText } from '../../../core/text-file.ts';
import { parseYaml } from '../../../core/yaml/index.ts';
import { placeOfPath } from '../../../core/yaml/place.ts';
import { listOf, refuseEncrypted, unsupported, yamlFileIn } from '../config-files.ts';
import { merged } from './filters.ts';
import { findFile, holds, renderStrings, renderTemplate, type TemplateScope } from './jinja.ts';

const map = z.record(z.string(), z.unknown());

const targetSchema = z.strictObject({
  ...unsupported('sealingConfig', 'dynamicArgs', 'targetConfig'),
  name: z.string().min(1),
  args: map.nullish(),
  images: listOf(
    z.strictObject({
      ...unsupported('imageRegex', 'namespace', 'deployment', 'container', 'object'),
      image: z.string(),
      resultImage: z.string(),
    }),
  ),
  // podless has its own way to name a cluster, to sign in to AWS and to know what to prune.
  context: z.string().nullish(),
  aws: z.unknown().optional(),
  discriminator: z.string().optional(),
});

const projectSchema = z.strictObject({
  ...unsupported('secretsConfig'),
  targets: listOf(targetSchema),
  args: listOf(z.strictObject({ name: z.string().min(1), default: z.unknown().optional() })),
  aws: z.unknown().optional(),
  discriminator: z.string().optional(),
});

type Target = z.output<typeof targetSchema>;

function chooseTarget(targets: Target[], wanted: string | undefined, file: string): Target | undefined {
  const names = targets.map(({ name }) => name);
  if (wanted === undefined) {
    if (targets.length <= 1) return targets[0];
    throw new InputError(`${file}: has the targets ${names.join(', ')}; choose one with apply.target in podless.yaml`);
  }
  const target = targets.find(({ name }) => name === wanted);
  if (!target) throw new InputError(`apply.target: ${file} has no target "${wanted}"${suggestion(wanted, names)}`);
  return target;
}

/** `a.b` and 1 give `{ a: { b: 1 } }`. */
const nested = (path: string, value: unknown): unknown =>
  path.split('.').reduceRight((inner, key) => ({ [key]: inner }), value);

const valueAt = (path: string, record: JsonRecord): unknown =>
  path.split('.').reduce<unknown>((inner, key) => (isRecord(inner) ? inner[key] : undefined), record);

/** The variables that the top deployment.yaml starts with. `values` override args, as `kluctl --arg` does. */
export function projectVariables(root: string, base: string, { apply, values }: Settings): JsonRecord {
  const path = yamlFileIn(root, '.kluctl');
  const file = path ? relative(base, path) : '';
  if (!path) {
    if (apply.target !== undefined) throw new InputError(`apply.target: ${relative(base, root)} has no .kluctl.yaml`);
    return { ...values, values, args: values };
  }
  const text = readText(path, file);
  const project = checked(projectSchema, parseYaml(text, file)[0]?.value ?? {}, (at) => placeOfPath(file, text, at));
  const written = chooseTarget(project.targets, apply.target, file);
  const defaults = project.args.flatMap((arg) => (arg.default === undefined ? [] : [nested(arg.name, arg.default)]));
  const variablesWith = (target?: Target): JsonRecord => {
    const args = [...defaults, target?.args ?? {}, values].reduce<JsonRecord>(merged, {});
    return { ...values, values, args, ...(target && { target }) };
  };
  const missing = project.args.find(
    ({ name }) => valueAt(name, variablesWith(written).args as JsonRecord) === undefined,
  );
  if (missing) {
    throw new InputError(`${file}: the arg ${missing.name} has no value; set it under values in podless.yaml`);
  }
  return variablesWith(renderStrings(written, path, { root, base, variables: variablesWith(written) }));
}

export const conditionSchema = z.union([z.string().min(1), z.boolean()], 'expected a Jinja expression').optional();

export const varsSchema = listOf(
  z
    .strictObject({
      ...unsupported('git', 'gitFiles', 'clusterConfigMap', 'clusterSecret', 'clusterObject', 'http', 'systemEnvVars'),
      ...unsupported('awsSecretsManager', 'gcpSecretManager', 'azureKeyVault', 'vault'),
      values: map.optional(),
      file: z.string().min(1).optional(),
      when: conditionSchema,
      ignoreMissing: z.boolean().optional(),
      noOverride: z.boolean().optional(),
      sensitive: z.boolean().optional(),
      targetPath: z
        .string()
        .regex(/^[\w-]+(\.[\w-]+)*$/, 'expected names joined by dots')
        .optional(),
    })
    .refine(({ values, file }) => !values !== !file, 'needs either values or file'),
);

type VarsSource = z.output<typeof varsSchema>[number];

function readSource(source: VarsSource, place: string, from: string, scope: TemplateScope): unknown {
  if (!source.file) return renderStrings(source.values, from, scope);
  const name = renderTemplate(source.file, from, scope);
  const path = findFile(name, from, scope.root);
  if (!path && source.ignoreMissing) return undefined;
  if (!path) throw new InputError(`${place}: there is no file ${name}`);
  const file = relative(scope.base, path);
  const text = readText(path, file);
  refuseEncrypted(text, file);
  return parseYaml(renderTemplate(text, path, scope), file)[0]?.value;
}

/** Adds the `vars` of the deployment.yaml at `from`. Each can use those before it. */
export function withVars(
  scope: TemplateScope,
  sources: VarsSource[],
  from: string,
  placeOf: (index: number) => string,
): JsonRecord {
  return sources.reduce((variables, source, index) => {
    const [place, current] = [placeOf(index), { ...scope, variables }];
    const read = holds(source.when, place, from, current) ? readSource(source, place, from, current) : undefined;
    if (read === undefined) return variables;
    const added = source.targetPath ? nested(source.targetPath, read) : read;
    if (!isRecord(added)) throw new InputError(`${place}: ${source.file} is not a map, so it needs a targetPath`);
    return source.noOverride ? merged(added, variables) : merged(variables, added);
  }, scope.variables);
}
