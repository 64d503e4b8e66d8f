import type * as z from 'zod/mini';
import { describeIssue } from '../../core/errors.ts';

/** `zod/mini` has no messages of its own. */
function explain(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === 'invalid_type') return issue.input === undefined ? 'is required' : `expected ${issue.expected}`;
  return undefined;
}

/** Checks what a hook wrote. `where` starts the error. */
export function checkedOutput<Schema extends z.ZodMiniType>(
  schema: Schema,
  value: unknown,
  where: string,
): z.output<Schema> {
  const result = schema.safeParse(value, { error: explain });
  if (result.success) return result.data;
  throw new Error(`${where}: ${result.error.issues.map(describeIssue).join('; ')}`);
}
