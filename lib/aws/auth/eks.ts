import { Agent } from 'node:https';
import aws4 from 'aws4';
import type { EksCluster } from '../../core/settings/index.ts';
import type { Connection } from '../../kube/connection.ts';
import { tokenKubeconfig } from '../../kube/token-kubeconfig.ts';
import { type AwsCaller, type AwsCredentials, awsHost, callAws } from './request.ts';

type Credentials = AwsCaller['credentials'];

/** A presigned GetCallerIdentity call, which EKS makes to learn who we are. It is good for 15 minutes from `at`. */
export function eksToken({ name, region }: EksCluster, keys: AwsCredentials, at = new Date()): string {
  const host = awsHost('sts', region);
  const date = at.toISOString().replace(/[:-]|\.\d+/g, '');
  const call = `/?Action=GetCallerIdentity&Version=2011-06-15&X-Amz-Expires=60&X-Amz-Date=${date}`;
  const request = { host, path: call, headers: { 'x-k8s-aws-id': name }, service: 'sts', region, signQuery: true };
  const url = new URL(`https://${host}${aws4.sign(request, keys).path}`);
  url.searchParams.sort();
  return `k8s-aws-v1.${Buffer.from(url.href).toString('base64url')}`;
}

interface Description {
  cluster?: { endpoint?: string; certificateAuthority?: { data?: string } };
}

async function endpointOf(cluster: EksCluster, credentials: Credentials): Promise<{ endpoint: string; ca: string }> {
  const { name, region } = cluster;
  if (cluster.endpoint && cluster.ca) return { endpoint: cluster.endpoint, ca: cluster.ca };
  const call = { service: 'eks', action: 'DescribeCluster', path: `/clusters/${name}` } as const;
  const { endpoint, certificateAuthority } = (await callAws<Description>({ region, credentials }, call)).cluster ?? {};
  if (!endpoint || !certificateAuthority?.data) throw new Error(`the EKS cluster ${name} has no endpoint yet`);
  return { endpoint, ca: certificateAuthority.data };
}

// EKS asks STS about each token that it has not seen lately, so each token is reused for a while.
const tokenReuseMs = 5 * 60_000;

/** Signs in with IAM. It builds no kubeconfig, so that a cold start does not load the code that reads one. */
export async function eksConnection(cluster: EksCluster, credentials: Credentials): Promise<Connection> {
  const { endpoint, ca } = await endpointOf(cluster, credentials);
  const agent = new Agent({ keepAlive: true, ca: Buffer.from(ca, 'base64') });
  let cached = { token: '', until: 0 };
  return {
    server: new URL(endpoint),
    async requestOptions(refused) {
      if (refused || Date.now() > cached.until)
        cached = { token: eksToken(cluster, await credentials()), until: Date.now() + tokenReuseMs };
      return { agent, headers: { authorization: `Bearer ${cached.token}` } };
    },
    exportKubeconfig: async () =>
      tokenKubeconfig({ server: endpoint, 'certificate-authority-data': ca }, eksToken(cluster, await credentials())),
  };
}
