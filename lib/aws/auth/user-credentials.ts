import { messageOf } from '../../core/errors.ts';
import type { AwsCredentials } from './request.ts';

export interface AwsIdentity {
  keys?: AwsCredentials;
  profile?: string;
}

let chosen: AwsIdentity = {};
let provider: Promise<() => Promise<AwsCredentials>> | undefined;

/** Makes the plugin use the same account as Serverless. It does not affect a kubeconfig's exec plugins. */
export function actAs(identity: AwsIdentity): void {
  chosen = identity;
}

/** The user's AWS credentials, looked up in the same order as by the AWS CLI. */
export async function userCredentials(): Promise<AwsCredentials> {
  const { keys, profile } = chosen;
  if (keys) return keys;
  provider ??= import('@aws-sdk/credential-provider-node').then(({ defaultProvider }) => defaultProvider({ profile }));
  try {
    return await (await provider)();
  } catch (error) {
    throw new Error(`found no AWS credentials (${messageOf(error)}): set AWS_PROFILE`);
  }
}
