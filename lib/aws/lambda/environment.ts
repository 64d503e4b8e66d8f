import type { Endpoint } from '../../core/route-token.ts';

/** What the deployment tells its functions. The plugin and `podless dev` set these. */
export const variables = {
  /** Names the deployment, so that it never takes a cluster over from another. */
  stack: 'PODLESS_STACK',
  /** The CloudFormation stack, whose status `reconcile` reads. Absent outside AWS. */
  stackId: 'PODLESS_STACK_ID',
  url: 'PODLESS_URL',
  /** Comma-separated. Tokens derived from any of them are accepted, and those from the first are registered. */
  secrets: 'PODLESS_SECRETS',
  caBundle: 'PODLESS_CA_BUNDLE',
  /** The Lambda function that `wake` starts. */
  eventsFunction: 'PODLESS_EVENTS_FUNCTION',
} as const;

const shortestSecret = 24;

function required(name: string): string {
  const value = process.env[name];
  // Emulators pass CloudFormation references through as they are, and anyone could guess such a secret.
  if (!value || /\{\{resolve:|\$\{|\[object Object\]/.test(value)) {
    throw new Error(`${name} is not set to a real value: deploy with the podless plugin, or run "podless dev"`);
  }
  return value;
}

export const stackName = (): string => required(variables.stack);

export const eventsFunction = (): string => required(variables.eventsFunction);

export function tokenSecrets(): string[] {
  const secrets = required(variables.secrets).split(',');
  if (secrets.some((secret) => secret.length < shortestSecret)) {
    throw new Error(`${variables.secrets} holds a secret of under ${shortestSecret} characters`);
  }
  return secrets;
}

export const endpoint = (): Endpoint => ({
  url: required(variables.url).replace(/\/$/, ''),
  secret: tokenSecrets()[0] as string,
  caBundle: process.env[variables.caBundle] || undefined,
});
