import type { Jq } from 'jq-wasm/inline';
import { Deadline } from '../../core/deadline.ts';
import { messageOf } from '../../core/errors.ts';
import { parseJson, printJson } from '../../core/json.ts';
import { isSecret } from '../../core/redact.ts';
import { interruptible } from '../../core/time-limit.ts';
import { type AnyObject, describeObject } from '../../kube/objects.ts';

const batchSize = 250;
const batchLimitMs = 5000;

let loading: Promise<Jq> | undefined;

async function runJq(input: string, program: string): Promise<ReturnType<Jq['raw']>> {
  loading ??= import('jq-wasm/inline').then(({ loadJq }) => loadJq());
  const jq = await loading;
  try {
    return interruptible(() => jq.raw(input, program, ['-c']), new Deadline(batchLimitMs));
  } catch (error) {
    // The WebAssembly instance was interrupted, so its memory may be corrupt.
    loading = undefined;
    throw new Error(`jqFilter was stopped: ${messageOf(error)}`);
  }
}

/** jq's error for a filter that does not compile. */
export async function compileError(filter: string): Promise<string | undefined> {
  const { exitCode, stderr } = await runJq('', ` ${filter}`);
  return exitCode === 0 ? undefined : stderr.split('\n')[0]?.replace(/^jq: error: |:$/g, '');
}

function failureOn(object: AnyObject, cause: unknown): Error {
  // jq's messages quote the value that they are about.
  const detail = isSecret(object) ? '' : `: ${typeof cause === 'string' ? cause : printJson(cause)}`;
  return new Error(`jqFilter failed on ${describeObject(object)}${detail}`);
}

async function filterBatch(filter: string, objects: AnyObject[]): Promise<unknown[]> {
  const { stdout, stderr } = await runJq(printJson(objects), `.[] | try [${filter}\n] catch {error: .}`);
  const lines = stdout ? stdout.split('\n') : [];
  const results = lines.map((line, index) => {
    const outputs = parseJson<unknown[] | { error: unknown }>(line);
    if (!Array.isArray(outputs)) return failureOn(objects[index] as AnyObject, outputs.error);
    return outputs.length > 1 ? outputs : (outputs[0] ?? null);
  });
  // `halt` and `halt_error` cannot be caught, and end the batch at their object.
  const [halted, ...rest] = objects.slice(lines.length);
  if (!halted) return results;
  return [...results, failureOn(halted, stderr || 'it halted'), ...(await filterBatch(filter, rest))];
}

/** Each object's result: null for no output, the output if there is one, a list if there are several, or an Error. */
export async function applyFilter(filter: string, objects: AnyObject[]): Promise<unknown[]> {
  const results: unknown[] = [];
  for (let start = 0; start < objects.length; start += batchSize) {
    results.push(...(await filterBatch(filter, objects.slice(start, start + batchSize))));
  }
  return results;
}
