import { closest, distance } from 'fastest-levenshtein';
import type * as z from 'zod';
import { describeIssue, InputError } from './errors.ts';

/** ` (did you mean "x"?)` when one of `known` is close to `given`, else nothing. */
export function suggestion(given: string, known: string[]): string {
  const best = known.length > 0 ? closest(given, known) : undefined;
  const near = best && distance(given.toLowerCase(), best.toLowerCase()) <= Math.max(2, given.length / 2);
  return near ? ` (did you mean "${best}"?)` : '';
}

const excludesNamespaces = (key: string): boolean => /^(exclude|except|exempt|ignore|skip).*namespace/i.test(key);

function helpFor(key: string, known: string[]): string {
  // The nearest key, `namespaces`, would do the opposite.
  if (excludesNamespaces(key) && known.includes('namespaceSelector') && !known.some(excludesNamespaces))
    return ' (to leave namespaces out, use a namespaceSelector with NotIn, or admission.exceptions in podless.yaml)';
  return suggestion(key, known) || ` (known: ${known.join(', ')})`;
}

function explainUnknownKeys(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type' && issue.input === undefined) return 'is required';
  if (issue.code !== 'unrecognized_keys') return undefined;
  const known = Object.keys((issue.inst as z.ZodObject).shape);
  return issue.keys.map((key) => `unknown key "${key}"${helpFor(key, known)}`).join('; ');
}

/** Checks what a person wrote. Every fault is reported, each on a line that starts with `where`. */
export function checked<Schema extends z.ZodType>(
  schema: Schema,
  value: unknown,
  where: string | ((path: PropertyKey[]) => string),
): z.output<Schema> {
  const result = schema.safeParse(value, { error: explainUnknownKeys });
  if (result.success) return result.data;
  const placeOf = (issue: z.core.$ZodIssue): string =>
    typeof where === 'string' ? where : where([...issue.path, ...('keys' in issue ? issue.keys.slice(0, 1) : [])]);
  throw new InputError(result.error.issues.map((issue) => `${placeOf(issue)}: ${describeIssue(issue)}`).join('\n'));
}
