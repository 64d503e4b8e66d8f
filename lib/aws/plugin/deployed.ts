/** What is deployed now, read from the environment of the `reconcile` function. */
import type { Settings } from '../../core/settings/index.ts';
import { callAws, ignoringAws } from '../auth/request.ts';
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

export function configurationOf({ service }: Stack, { definition }: StackFunction): Promise<Configuration> {
  const path = `/2015-03-31/functions/${definition.name}/configuration`;
  const caller = { region: service.region, credentials: userCredentials };
  return callAws(caller, { service: 'lambda', action: 'GetFunctionConfiguration', path });
}

/** Undefined before the first deploy. */
export async function readDeployed(stack: Stack): Promise<Deployed | undefined> {
  const reconcile = stack.functions.find(({ name }) => name === 'reconcile') as StackFunction;
  const configuration = await configurationOf(stack, reconcile).catch(ignoringAws('ResourceNotFoundException'));
  if (!configuration) return undefined;
  const { Variables: values = {}, Error: refusal } = configuration.Environment ?? {};
  if (refusal) throw new Error(`cannot read the environment of ${reconcile.definition.name}: ${refusal.Message}`);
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
