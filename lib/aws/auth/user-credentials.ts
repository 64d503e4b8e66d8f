import { messageOf } from '../../core/errors.ts';
import type { AwsCredentials } from './request.ts';

let chosen: AwsCredentials | undefined;
let provider: Promise<() => Promise<AwsCredentials>> | undefined;

/** Makes the plugin use the same account as Serverless. It does not affect a kubeconfig's exec plugins. */
export function actAs(keys: AwsCredentials | undefined): void {
  chosen = keys;
}

/** The user's AWS credentials, looked up in the same order as by the AWS CLI. */
export async function userCredentials(): Promise<AwsCredentials> {
  if (chosen) return chosen;
  provider ??= import('@aws-sdk/credential-provider-node').then(({ defaultProvider }) => defaultProvider());
  try {
    return await (await provider)();
  } catch (error) {
    const cause = messageOf(error);
    if (!cause.includes('multi-factor')) throw new Error(`found no AWS credentials (${cause}): set AWS_PROFILE`);
    throw new Error(
      'the AWS profile needs an MFA code. Have the AWS CLI ask for it, with ' +
        'eval "$(aws configure export-credentials --format env)", then unset AWS_PROFILE and run this again',
    );
  }
}
