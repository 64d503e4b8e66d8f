import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { CORE_SCHEMA, load, mapTag, mergeTag, seqTag, strTag } from 'js-yaml';
import * as z from 'zod';
import { InputError, messageOf } from '../core/errors.ts';
import { type FunctionName, functionNames } from '../core/names.ts';
import { checked } from '../core/schema-check.ts';
import { readText } from '../core/text-file.ts';

export interface Service {
  functions: FunctionName[];
  env(name: FunctionName): Record<string, string>;
  /** The function's triggers, as written. */
  events(name: FunctionName): unknown[];
}

const withEnvironment = z.object({ environment: z.record(z.string(), z.unknown()).optional().catch(undefined) });

const functionSchema = withEnvironment.extend({
  handler: z.string().optional(),
  events: z.array(z.unknown()).optional().catch(undefined),
});

const serviceSchema = z.object({
  provider: withEnvironment.optional().catch(undefined),
  functions: z.record(z.string(), functionSchema).optional().catch(undefined),
});

/**
 * Only Serverless can resolve a variable or a CloudFormation reference, so `podless dev` takes those from the shell.
 */
const literals = (environment: Record<string, unknown> = {}): Record<string, string> =>
  Object.fromEntries(
    Object.entries(environment)
      .filter(([, value]) => typeof value !== 'object' && !String(value).includes('${'))
      .map(([name, value]) => [name, String(value)]),
  );

// Serverless reads YAML 1.2, with CloudFormation's tags such as !Ref.
const anyTag = { tagName: '!', matchByTagPrefix: true };
const schema = CORE_SCHEMA.withTags(
  mergeTag,
  { ...strTag, ...anyTag, resolve: () => ({}) },
  { ...seqTag, ...anyTag },
  { ...mapTag, ...anyTag },
);

/** The file as it is written, with no variable resolved. */
export function readServiceFile(directory: string, file: string): unknown {
  const text = readText(join(directory, file), file);
  try {
    return load(text, { schema });
  } catch (error) {
    throw new InputError(`${file}: ${messageOf(error).split('\n')[0]}`);
  }
}

/** What `podless dev` takes from serverless.yml: the functions and their environment. With no file, every function. */
export function readService(directory: string): Service {
  const file = ['serverless.yml', 'serverless.yaml'].find((name) => existsSync(join(directory, name)));
  const { provider, functions } = file ? checked(serviceSchema, readServiceFile(directory, file), file) : {};
  const definitionOf = (name: FunctionName): z.output<typeof functionSchema> | undefined =>
    Object.values(functions ?? {}).find(({ handler }) => handler === `podless/functions/${name}`);
  return {
    // Without reconcile nothing would be registered.
    functions: functionNames.filter((name) => !functions || name === 'reconcile' || definitionOf(name)),
    events: (name) => definitionOf(name)?.events ?? [],
    env: (name) => literals({ ...provider?.environment, ...definitionOf(name)?.environment }),
  };
}
