/** Calls to CloudFormation and STS, which take a form and answer in XML. */
import { type AwsCaller, callAws } from './request.ts';

const callCloudFormation = <T>(caller: AwsCaller, action: string, form: Record<string, string>): Promise<T> =>
  callAws<T>(caller, { service: 'cloudformation', action, form: { ...form, Version: '2010-05-15' } });

export async function accountOf(caller: AwsCaller): Promise<string> {
  const call = { service: 'sts', action: 'GetCallerIdentity', form: { Version: '2011-06-15' } } as const;
  return (await callAws<{ Account: string }>(caller, call)).Account;
}

export async function stackStatus(caller: AwsCaller, StackName: string): Promise<string> {
  type Answer = { Stacks: { member: [{ StackStatus: string }] } };
  return (await callCloudFormation<Answer>(caller, 'DescribeStacks', { StackName })).Stacks.member[0].StackStatus;
}

interface ResourcePage {
  StackResourceSummaries?: { member?: { ResourceType: string; PhysicalResourceId?: string }[] };
  NextToken?: string;
}

/** The names of a stack's Lambda functions. A stack that does not exist has none. */
export async function stackFunctionNames(caller: AwsCaller, StackName: string, NextToken?: string): Promise<string[]> {
  const form = { StackName, ...(NextToken && { NextToken }) };
  const page = await callCloudFormation<ResourcePage>(caller, 'ListStackResources', form).catch(
    (error): ResourcePage => {
      if (/ValidationError: Stack .* does not exist/.test(error.message)) return {};
      throw error;
    },
  );
  const names = (page.StackResourceSummaries?.member ?? [])
    .filter(({ ResourceType }) => ResourceType === 'AWS::Lambda::Function')
    .flatMap(({ PhysicalResourceId }) => PhysicalResourceId || []);
  return page.NextToken ? [...names, ...(await stackFunctionNames(caller, StackName, page.NextToken))] : names;
}
