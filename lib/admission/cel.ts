import { Environment, type ParseResult } from '@marcbachmann/cel-js';
import { messageOf } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import type { AdmissionRequest, MatchCondition } from '../hooks/admission.ts';

const environment = new Environment({
  unlistedVariablesAreDyn: true,
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
});
const programs = new Map<string, ParseResult>();

/** Throws on a syntax error. */
export function compileCondition(expression: string): ParseResult {
  const program = programs.get(expression) ?? environment.parse(expression);
  programs.set(expression, program);
  return program;
}

/** CEL distinguishes int from double, and the library treats only a bigint as an int. */
function withIntegers(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withIntegers);
  if (!isRecord(value)) return Number.isInteger(value) ? BigInt(value as number) : value;
  const fields = Object.entries(value).filter(([, field]) => field !== undefined);
  return Object.fromEntries(fields.map(([key, field]) => [key, withIntegers(field)]));
}

/** Evaluates match conditions as the API server does: a false condition takes precedence over an error in another. */
export function conditionsHold(conditions: MatchCondition[], full: AdmissionRequest): boolean {
  const { object = null, oldObject = null, ...request } = full;
  const variables = withIntegers({ object, oldObject, request }) as Record<string, unknown>;
  let failure: Error | undefined;
  for (const { name, expression } of conditions) {
    try {
      if (compileCondition(expression)(variables) === false) return false;
    } catch (error) {
      failure ??= new Error(`the match condition ${name} cannot be evaluated: ${messageOf(error).split('\n')[0]}`);
    }
  }
  if (failure) throw failure;
  return true;
}
