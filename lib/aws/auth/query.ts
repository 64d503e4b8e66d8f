/** Calls to CloudFormation and STS, which take a form and answer in XML. */
import { type AwsCaller, callAws, xmlValues } from './request.ts';

const callCloudFormation = (caller: AwsCaller, action: string, form: Record<string, string>): Promise<string> =>
  callAws(caller, { service: 'cloudformation', action, form: { ...form, Version: '2010-05-15' } });

export async function accountOf(caller: AwsCaller): Promise<string> {
  const call = { service: 'sts', action: 'GetCallerIdentity', form: { Version: '2011-06-15' } } as const;
  const [account] = xmlValues(await callAws(caller, call), 'Account');
  if (!account) throw new Error('sts:GetCallerIdentity named no account');
  return account;
}

export async function stackStatus(caller: AwsCaller, StackName: string): Promise<string> {
  const [status] = xmlValues(await callCloudFormation(caller, 'DescribeStacks', { StackName }), 'StackStatus');
  if (!status) throw new Error(`cloudformation:DescribeStacks gave no status for ${StackName}`);
  return status;
}

/** The names of a stack's Lambda functions. A stack that does not exist has none. */
export async function stackFunctionNames(caller: AwsCaller, StackName: string, NextToken?: string): Promise<string[]> {
  const form = { StackName, ...(NextToken && { NextToken }) };
  const page = await callCloudFormation(caller, 'ListStackResources', form).catch((error) => {
    if (/ValidationError: Stack .* does not exist/.test(error.message)) return '';
    throw error;
  });
  const names = xmlValues(page, 'member')
    .filter((member) => xmlValues(member, 'ResourceType')[0] === 'AWS::Lambda::Function')
    .flatMap((member) => xmlValues(member, 'PhysicalResourceId'));
  const [next] = xmlValues(page, 'NextToken');
  return next ? [...names, ...(await stackFunctionNames(caller, StackName, next))] : names;
}
