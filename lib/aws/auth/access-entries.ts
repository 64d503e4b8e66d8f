/** Access entries for EKS clusters that CloudFormation cannot reach: those of another region or account. */
import { InputError } from '../../core/errors.ts';
import { type FunctionName, functionGroup, functionNames } from '../../core/names.ts';
import type { EksCluster } from '../../core/settings/index.ts';
import { callAws, ignoringAws } from './request.ts';
import { userCredentials } from './user-credentials.ts';

/** The ARN of each function's IAM role. */
export type Roles = Map<FunctionName, string>;

/** Whether the stack's template can hold this cluster's access entries. */
export const stackCanManage = (eks: EksCluster, stackRegion: string): boolean =>
  eks.region === stackRegion && !eks.account;

export const printRoles = (roles: Roles): string => [...roles].map((pair) => pair.join('=')).join(',');

export function parseRoles(text: string): Roles {
  const pairs = text.split(/,(?=\w+=arn:)/).map((pair) => {
    const [, name, arn] = /^(\w+)=(arn:[\w-]+:iam::\d{12}:role\/\S+)$/.exec(pair.trim()) ?? [];
    const known = functionNames.find((candidate) => candidate === name);
    if (!known || !arn)
      throw new InputError(`--roles: "${pair}" is not FUNCTION=ROLE_ARN, as "serverless deploy" prints it`);
    return [known, arn] as const;
  });
  return new Map(pairs);
}

/** Maps each role to its function's Kubernetes group, and gives a line for each change. */
export async function ensureAccessEntries(eks: EksCluster, project: string, roles: Roles): Promise<string[]> {
  const caller = { region: eks.region, credentials: userCredentials };
  const entries = `/clusters/${eks.name}/access-entries`;
  const changes: string[] = [];
  for (const [name, principalArn] of roles) {
    const group = functionGroup(project, name);
    const path = `${entries}/${encodeURIComponent(principalArn)}`;
    const live = await callAws<{ accessEntry: { kubernetesGroups?: string[] } }>(caller, {
      service: 'eks',
      action: 'DescribeAccessEntry',
      path,
    }).catch(ignoringAws('ResourceNotFoundException'));
    const groups = live?.accessEntry.kubernetesGroups ?? [];
    if (groups.includes(group)) continue;
    const kubernetesGroups = [...groups, group];
    const write = live
      ? { action: 'UpdateAccessEntry', path, body: { kubernetesGroups } }
      : { action: 'CreateAccessEntry', path: entries, body: { principalArn, kubernetesGroups, type: 'STANDARD' } };
    await callAws(caller, { service: 'eks', ...write });
    changes.push(`${live ? 'updated' : 'created'} the access entry of ${principalArn}`);
  }
  return changes;
}
