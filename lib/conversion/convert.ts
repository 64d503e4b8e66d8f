import { clockMs, type Deadline } from '../core/deadline.ts';
import { isRecord } from '../core/json.ts';
import { timeLimited } from '../core/time-limit.ts';
import { type HookEnvironment, hookContext } from '../hooks/context.ts';
import type { BatchStep, ConvertHook } from '../hooks/conversion.ts';
import { type ConversionStep, convertersOf, shortestPath, stepsOf } from '../hooks/conversion-paths.ts';
import { hookError, PublicError } from '../hooks/failure.ts';
import { withoutSecretsReadBy } from '../hooks/secrets.ts';
import type { AnyObject } from '../kube/objects.ts';

export interface Conversion {
  environment: HookEnvironment;
  deadline: Deadline;
  /** The UID of the ConversionReview, if there is one. */
  uid?: string;
}

function checkedResults(results: unknown[], inputs: AnyObject[], apiVersion: string): AnyObject[] {
  if (results.length !== inputs.length) throw new PublicError(`it gave ${results.length} objects for ${inputs.length}`);
  return inputs.map(({ kind, metadata }, index) => {
    const result = results[index];
    if (!isRecord(result))
      throw new PublicError(`it must return the converted object, but gave none for ${metadata.name}`);
    // Leaving out metadata would delete the labels and annotations.
    return { ...result, apiVersion, kind, metadata: result.metadata ?? metadata } as AnyObject;
  });
}

async function runStep(
  { hook, direction, from, to }: ConversionStep<ConvertHook>,
  objects: AnyObject[],
  desiredAPIVersion: string,
  { environment, deadline, uid = '' }: Conversion,
): Promise<AnyObject[]> {
  const context = hookContext({ hook, environment, deadline }, { uid, desiredAPIVersion });
  const startedAt = clockMs();
  try {
    return checkedResults(
      await timeLimited(() => (hook[direction] as BatchStep)(objects, context), deadline),
      objects,
      to,
    );
  } catch (error) {
    context.log.metrics({ name: 'HookFailures', value: 1 });
    const { cause, errorId, publicText } = hookError(error, hook.name, uid);
    const shown = environment.showsErrors ? cause : publicText;
    if (shown !== cause) context.log.error(`failed from ${from} to ${to}: ${cause}`, { errorId });
    throw new Error(`${hook.name}: failed from ${from} to ${to}: ${withoutSecretsReadBy(hook, shown)}`);
  } finally {
    context.log.metrics({ name: 'HookDuration', value: clockMs() - startedAt, unit: 'Milliseconds' });
  }
}

/** Converts objects, which may be at mixed versions, and keeps their order. Converters may edit the objects given. */
export async function convertObjects(
  hooks: ConvertHook[],
  objects: AnyObject[],
  desiredAPIVersion: string,
  conversion: Conversion,
): Promise<AnyObject[]> {
  const converted = [...objects];
  const batches = Map.groupBy(objects.keys(), (index) => `${objects[index]?.apiVersion} ${objects[index]?.kind}`);
  for (const indexes of batches.values()) {
    let batch = indexes.map((index) => objects[index] as AnyObject);
    const { apiVersion, kind } = batch[0] as AnyObject;
    const path = shortestPath(stepsOf(convertersOf(hooks, { apiVersion, kind })), apiVersion, desiredAPIVersion);
    if (!path) throw new Error(`no chain of converters leads ${kind} from ${apiVersion} to ${desiredAPIVersion}`);
    for (const step of path) batch = await runStep(step, batch, desiredAPIVersion, conversion);
    indexes.forEach((index, place) => {
      converted[index] = batch[place] as AnyObject;
    });
  }
  return converted;
}
