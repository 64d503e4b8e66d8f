import * as z from 'zod/mini';
import { describeIssue, InputError, messageOf } from '../core/errors.ts';
import { isRecord } from '../core/json.ts';
import type { WebhookCall } from '../hooks/context.ts';
import type { ConvertHook } from '../hooks/conversion.ts';
import { type AnyObject, groupOf } from '../kube/objects.ts';
import { convertObjects } from './convert.ts';

const apiVersion = 'apiextensions.k8s.io/v1';
// The API server waits 30 s, and a cold start has already used some of it.
const marginMs = 2000;

const isObject = (value: unknown): boolean =>
  isRecord(value) && typeof value.apiVersion === 'string' && typeof value.kind === 'string' && isRecord(value.metadata);

const reviewSchema = z.object(
  {
    apiVersion: z.literal(apiVersion, `expected ${apiVersion}`),
    request: z.object(
      {
        uid: z.string('expected text'),
        desiredAPIVersion: z.string('expected text'),
        objects: z.array(z.custom<AnyObject>(isObject, 'expected a Kubernetes object'), 'expected a list'),
      },
      'expected an object',
    ),
  },
  'expected an object',
);

/** The URL names the CRD, except one that the first release registered. The build may not have known a kind's plural. */
function hooksOfCrd(hooks: ConvertHook[], crdName: string): ConvertHook[] {
  const [plural] = crdName.split('.');
  return hooks.filter(({ from }) => !crdName || crdName === `${from.plural ?? plural}.${groupOf(from.apiVersion)}`);
}

export function conversionWebhook(hooks: ConvertHook[]): (call: WebhookCall) => Promise<object> {
  return async ({ body, rest, environment, deadline: caller }) => {
    const { data, error } = reviewSchema.safeParse(body);
    if (error)
      throw new InputError(`not a ConversionReview: ${error.issues.slice(0, 5).map(describeIssue).join('; ')}`);
    const { uid, desiredAPIVersion, objects } = data.request;
    const deadline = caller.within(Math.max(caller.remainingMs - marginMs, caller.remainingMs / 2));
    const response = await convertObjects(hooksOfCrd(hooks, rest), objects, desiredAPIVersion, {
      environment,
      deadline,
      uid,
    }).then(
      (convertedObjects) => ({ uid, result: { status: 'Success' }, convertedObjects }),
      (failure) => {
        environment.log.error(messageOf(failure));
        return { uid, result: { status: 'Failure', message: messageOf(failure) } };
      },
    );
    return { apiVersion, kind: 'ConversionReview', response };
  };
}
