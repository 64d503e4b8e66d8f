/** Checks a factory's options. The prefilter compiler skips this module, as it only throws, and only while loading. */
import * as z from 'zod/mini';
import { checked } from '../core/schema-check.ts';
import type { AdmissionOptions, ValidateOptions, validate } from '../index.ts';

/** What `validate` returns. */
export type Validator = ReturnType<typeof validate>;

/** The options of `validate` that a policy passes on. Any subresource would send it another kind of object. */
export type PolicyOptions = Omit<ValidateOptions, 'subresources' | 'alsoVia'>;

const policyOptionNames = Object.keys({
  name: true,
  reads: true,
  writes: true,
  iam: true,
  operations: true,
  namespaces: true,
  namespaceSelector: true,
  labels: true,
  matchConditions: true,
  failurePolicy: true,
  mode: true,
  timeoutSeconds: true,
  prefilter: true,
  order: true,
  templates: true,
  workloads: true,
} satisfies Record<keyof PolicyOptions, true>);

/** The options of `mutate` that a mutator of the library passes on. */
export type MutatorOptions = Omit<AdmissionOptions, 'subresources'>;

export const mutatorOptionNames = [
  ...policyOptionNames.filter((name) => name !== 'templates' && name !== 'workloads'),
  'reinvocationPolicy',
];

/** Throws unless each option fits its schema in `own`, or is one of the `usual` ones, whose values the build checks. */
export function checkOptions(
  factory: string,
  options: unknown,
  own: Record<string, z.ZodMiniType>,
  usual: readonly string[] = policyOptionNames,
): void {
  const others = usual.filter((name) => !Object.hasOwn(own, name)).map((name) => [name, z.optional(z.unknown())]);
  const schema = z.strictObject(
    { ...own, ...Object.fromEntries(others) },
    { error: ({ code }) => (code === 'invalid_type' ? 'expected an object of options' : undefined) },
  );
  checked(schema as never, options, factory);
}

/** `what` names the items, as in `registries, such as ghcr.io/acme`. */
export const listOf = (item: z.ZodMiniType, what: string, atLeast: 0 | 1 = 1): z.ZodMiniType =>
  z.array(item, `expected a list of ${what}`).check(z.minLength(atLeast, 'expected at least one item'));

export const oneOf = (values: readonly string[]): z.ZodMiniType =>
  z.enum(values, { error: ({ input }) => `expected ${values.join(', ')}, not ${String(input)}` });

export const flag = (): z.ZodMiniType => z.optional(z.boolean('expected true or false'));
