/** What is deployed now, read from the environment of the `reconcile` function. */
import type { Settings } from '../../core/settings/index.ts';
import { accountOf, stackFunctionNames } from '../auth/query.ts';
import { type AwsCaller, callAws, ignoringAws } from '../auth/request.ts';
import { userCredentials } from '../auth/user-credentials.ts';
import { variables } from '../lambda/environment.ts';
import type { Stack, StackFunction } from './stack.ts';

/** No function reads these. They tell the next deploy what it replaces. */
export const deployedVariables = { generation: 'PODLESS_TOKEN_GENERATION', served: 'PODLESS_SERVED' } as const;

export const servedNames = (clusters: Settings[]): string[] =>
  clusters.map(({ name, cluster }) => `${name}/${cluster.name}`);

export interface Deployed {
  /** The name under which the stack claims clusters. */
  name: string;
  url: string;
  generation: number;
  /** In the order of `generationsAround`. */
  secrets: string[];
  /** As `servedNames` gave them. */
  served: string[];
}

interface Configuration {
  Role: string;
  Environment?: { Variables?: Record<string, string>; Error?: { Message?: string } };
}

const callerFor = ({ service }: Stack): AwsCaller => ({ region: service.region, credentials: userCredentials });

export function configurationOf(stack: Stack, functionName: string): Promise<Configuration> {
  const path = `/2015-03-31/functions/${functionName}/configuration`;
  return callAws(callerFor(stack), { service: 'lambda', action: 'GetFunctionConfiguration', path });
}

/** Undefined unless the function exists and is `reconcile`. */
async function deployedIn(stack: Stack, functionName: string): Promise<Deployed | undefined> {
  const configuration = await configurationOf(stack, functionName).catch(ignoringAws('ResourceNotFoundException'));
  const { Variables: values = {}, Error: refusal } = configuration?.Environment ?? {};
  if (refusal) throw new Error(`cannot read the environment of ${functionName}: ${refusal.Message}`);
  const [name, url] = [values[variables.stack], values[variables.url]];
  const list = (variable: string): string[] => values[variable]?.split(',').filter(Boolean) ?? [];
  if (!name || !url) return undefined;
  return {
    name,
    url: url.replace(/\/$/, ''),
    generation: Number(values[deployedVariables.generation]),
    secrets: list(variables.secrets),
    served: list(deployedVariables.served),
  };
}

/** Undefined before the first deploy. If serverless.yml has renamed `reconcile`, it is found through the stack. */
export async function readDeployed(stack: Stack): Promise<Deployed | undefined> {
  const reconcile = stack.functions.find(({ name }) => name === 'reconcile') as StackFunction;
  let deployed = await deployedIn(stack, reconcile.definition.name);
  if (deployed) return deployed;
  for (const name of await stackFunctionNames(callerFor(stack), stack.service.stackName)) {
    deployed ??= await deployedIn(stack, name);
  }
  return deployed;
}

/** The name under which the stack claims clusters, for when no function is left to tell it. */
export const claimNameOf = async (stack: Stack): Promise<string> =>
  `${stack.service.stackName}/${stack.service.region}/${await accountOf(callerFor(stack))}`;
