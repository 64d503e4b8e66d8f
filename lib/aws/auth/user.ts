import { messageOf } from '../../core/errors.ts';
import type { AwsCredentials } from './request.ts';

export interface AwsIdentity {
  keys?: AwsCredentials;
  profile?: string;
}

let chosen: AwsIdentity = {};
let provider: Promise<() => Promise<AwsCredentials>> | undefined;

/** For the plugin, which must see the same account as Serverless. A kubeconfig's own commands are not affected. */
export function actAs(identity: AwsIdentity): void {
  chosen = identity;
}

/** Those of the person at the keyboard, found as the AWS CLI finds them. */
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
