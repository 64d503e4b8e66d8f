/** The secrets behind the tokens in the URLs, and their rotation. */

import { readRegistration } from '../../admission/registration/index.ts';
import { crdsUsingConverter } from '../../conversion/registration.ts';
import type { JsonRecord } from '../../core/json.ts';
import { webhookFunctions } from '../../core/names.ts';
import { isSigned, parseRoute } from '../../hooks/webhook-url.ts';
import type { Run } from '../../kube/run.ts';
import { logicalId, type Resources, sub, subVariable } from './cloudformation.ts';

/**
 * The generations that a function accepts. The current one is registered. Clusters use the previous one until
 * reconcile has run, and the next one lets CloudFormation update or roll back the functions in any order.
 */
export const generationsAround = (generation: number): number[] => [generation, generation - 1, generation + 1];

const secretId = (generation: number): string => logicalId('TokenSecret', String(generation));

export const secretResources = (generation: number): Resources =>
  Object.fromEntries(
    generationsAround(generation).map((one) => [
      secretId(one),
      {
        Type: 'AWS::SecretsManager::Secret',
        Properties: {
          Description: `podless: generation ${one} of the tokens in the URLs`,
          GenerateSecretString: { PasswordLength: 48, ExcludePunctuation: true },
        },
      },
    ]),
  );

/** CloudFormation resolves this as it updates a function, so no value is ever in the template. */
export const secretsReference = (generation: number): JsonRecord =>
  sub(
    generationsAround(generation)
      .map((one) => `{{resolve:secretsmanager:${subVariable(secretId(one))}:SecretString}}`)
      .join(','),
  );

/** Whether each URL that the cluster calls holds a token of one of `secrets`. */
export async function usesOnly(run: Run, secrets: string[]): Promise<boolean> {
  const { client, settings } = run;
  const [{ mutate, validate }, crds] = await Promise.all([
    readRegistration(client, settings.name),
    crdsUsingConverter(run),
  ]);
  const urls = [
    ...[mutate, validate].flatMap((live) => live?.webhooks ?? []),
    ...crds.flatMap(({ spec }) => spec.conversion?.webhook ?? []),
  ].map(({ clientConfig }) => clientConfig?.url ?? '');
  const routes = urls.map((url) => webhookFunctions.map((name) => parseRoute(name, url)).find(Boolean));
  return routes.every((route) => route && isSigned(route, secrets));
}
