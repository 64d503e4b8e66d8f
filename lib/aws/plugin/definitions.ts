/** What the plugin fills in for each function. A setting in serverless.yml wins, unless it cannot work. */
import { InputError } from '../../core/errors.ts';
import type { JsonRecord } from '../../core/json.ts';
import { isShellHook } from '../../hooks/shell-hook.ts';
import { variables } from '../lambda/environment.ts';
import { ownAccount, ownRegion, ref, sub, subVariable } from './cloudformation.ts';
import { deployedVariables, servedNames } from './deployed.ts';
import type { FunctionDefinition } from './protocol.ts';
import { roleReference } from './roles.ts';
import { eventsFunctionOf, isScheduled, type Stack, type StackFunction } from './stack.ts';
import { secretsReference } from './tokens.ts';

const runtime = 'nodejs24.x';
// API Gateway gives up at 30 s.
const webhookTimeoutSeconds = 29;
const scheduledTimeoutSeconds = 120;
const logRetentionInDays = 30;

function urlOf({ project, service, functions }: Stack): unknown {
  if (project.deploy.url) return project.deploy.url;
  // With only scheduled functions there is no HTTP API, and nothing to register.
  if (functions.every(({ name }) => isScheduled(name))) return 'https://podless.invalid';
  const id = service.provider.httpApi?.id;
  if (!id) return { 'Fn::GetAtt': ['HttpApi', 'ApiEndpoint'] };
  return {
    'Fn::Sub': [`https://${subVariable('Id')}.execute-api.${ownRegion}.${subVariable('AWS::URLSuffix')}`, { Id: id }],
  };
}

function environmentOf({ name }: StackFunction, stack: Stack): JsonRecord {
  const { tokenGeneration } = stack.project.deploy;
  const secrets = { [variables.secrets]: secretsReference(tokenGeneration) };
  const claim = { [variables.stack]: sub(`${subVariable('AWS::StackName')}/${ownRegion}/${ownAccount}`) };
  if (name === 'wake') return { ...secrets, [variables.eventsFunction]: eventsFunctionOf(stack) };
  if (name !== 'reconcile') return isScheduled(name) ? claim : secrets;
  return {
    ...secrets,
    ...claim,
    [variables.stackId]: ref('AWS::StackId'),
    [variables.url]: urlOf(stack),
    [deployedVariables.generation]: String(tokenGeneration),
    [deployedVariables.served]: servedNames(stack.clusters).join(','),
  };
}

const isRecentNode = (name?: string): boolean => Number(/^nodejs(\d+)/.exec(name ?? '')?.[1]) >= 24;

function runtimeOf({ key, definition }: StackFunction, { service }: Stack): string | undefined {
  if (definition.runtime && !isRecentNode(definition.runtime)) {
    throw new InputError(`serverless.yml: functions.${key}.runtime: podless needs ${runtime} or later`);
  }
  return [definition.runtime, service.provider.runtime, runtime].find(isRecentNode);
}

/** The programs that are packed for shell hooks and for SOPS are built for x86-64. */
function architectureOf({ key, definition, hooks }: StackFunction, { service }: Stack, hasSops: boolean): unknown {
  if (!hasSops && !hooks.some(isShellHook)) return definition.architecture;
  if (definition.architecture === 'arm64') {
    throw new InputError(
      `serverless.yml: functions.${key}.architecture: ${hasSops ? 'SOPS files' : 'shell hooks'} need x86_64`,
    );
  }
  return service.provider.architecture && 'x86_64';
}

/**
 * The next scheduled run is the retry. Queued invocations would pile up, and take the concurrency that the webhooks
 * need.
 */
const boundedSchedule = { timeout: scheduledTimeoutSeconds, maximumRetryAttempts: 0, maximumEventAge: 60 };

/** With provisioned concurrency, calls go to an alias, which moves only once the new version is warm. */
const servingResource = ({ logicalId, definition }: StackFunction): string =>
  definition.provisionedConcurrency ? logicalId.replace(/LambdaFunction$/, 'ProvConcLambdaAlias') : logicalId;

export function definitionOf(
  one: StackFunction,
  stack: Stack,
  artifact: string,
  decrypts: boolean,
): Partial<FunctionDefinition> {
  const { name, definition } = one;
  // reconcile registers hooks by name, so the functions that run them must be updated first.
  const first = stack.functions.filter((other) => name === 'reconcile' && !isScheduled(other.name));
  const dependsOn = [...(definition.dependsOn ?? []), ...first.map(servingResource)];
  return {
    ...(isScheduled(name) ? boundedSchedule : { timeout: webhookTimeoutSeconds }),
    logRetentionInDays: stack.service.provider.logRetentionInDays ?? logRetentionInDays,
    // Nothing calls an old version, and each would keep its package and its secrets.
    versionFunction: false,
    // It calls only Lambda's API, which it could not reach from a private subnet.
    ...(name === 'wake' && { vpc: false }),
    ...definition,
    httpApi: isScheduled(name) ? undefined : { payload: '2.0' },
    handler: 'index.handler',
    runtime: runtimeOf(one, stack),
    architecture: architectureOf(one, stack, decrypts && name === 'reconcile'),
    package: { individually: true, artifact },
    role: roleReference(one),
    environment: { ...definition.environment, ...environmentOf(one, stack) },
    dependsOn: dependsOn.length > 0 ? dependsOn : undefined,
  };
}
