/** Asks ECR for the digest of a tag, as the function's IAM role. */
import aws4 from 'aws4';
import * as z from 'zod/mini';
import { PublicError } from '../../index.ts';
import { bodyOf, ImageUnavailable, isDigest, jsonOf, send } from './http.ts';
import type { Tag } from './registry.ts';

export interface EcrRegistry {
  account: string;
  region: string;
  domain: string;
}

/** Undefined for any host that is not a private ECR registry. */
export const ecrRegistryAt = (host: string): EcrRegistry | undefined =>
  /^(?<account>\d{12})\.dkr\.ecr\.(?<region>[a-z\d-]+)\.(?<domain>amazonaws\.com(\.cn)?)$/.exec(host)?.groups as
    | EcrRegistry
    | undefined;

/** The permission to read the manifests of the repository `path` and those below it, or of all. */
export function ecrPermission(
  { account, region }: EcrRegistry,
  path: string,
): { actions: string[]; resources: string[] } {
  const repositories = path ? [path, `${path}/*`] : ['*'];
  return {
    actions: ['ecr:BatchGetImage'],
    resources: repositories.map((name) => `arn:\${AWS::Partition}:ecr:${region}:${account}:repository/${name}`),
  };
}

const answerSchema = z.object({
  __type: z.optional(z.string()),
  images: z.optional(z.array(z.object({ imageId: z.object({ imageDigest: z.string() }) }))),
  failures: z.optional(z.array(z.object({ failureCode: z.string() }))),
});

export async function ecrDigest(
  { account, region, domain }: EcrRegistry,
  { repository, tag }: Tag,
  signal: AbortSignal,
): Promise<string> {
  const { AWS_ACCESS_KEY_ID, AWS_ENDPOINT_URL_ECR, AWS_ENDPOINT_URL } = process.env;
  if (!AWS_ACCESS_KEY_ID) throw new PublicError('there are no AWS credentials in the environment');
  const url = new URL(AWS_ENDPOINT_URL_ECR || AWS_ENDPOINT_URL || `https://api.ecr.${region}.${domain}`);
  const body = JSON.stringify({ registryId: account, repositoryName: repository, imageIds: [{ imageTag: tag }] });
  // aws4 takes the role's credentials from the environment, where Lambda puts them.
  const { headers } = aws4.sign({
    service: 'ecr',
    region,
    host: url.host,
    path: url.pathname,
    body,
    headers: {
      'content-type': 'application/x-amz-json-1.1',
      'x-amz-target': 'AmazonEC2ContainerRegistry_V20150921.BatchGetImage',
    },
  });
  const response = await send(url, { method: 'POST', headers: headers as Record<string, string>, body, signal });
  const answer = answerSchema.safeParse(jsonOf(await bodyOf(response))).data;
  const digest = answer?.images?.[0]?.imageId.imageDigest;
  if (response.ok && isDigest(digest)) return digest;
  const fault = answer?.failures?.[0]?.failureCode ?? answer?.__type?.split('#').at(-1) ?? `status ${response.status}`;
  if (['ImageNotFound', 'RepositoryNotFoundException', 'InvalidParameterException'].includes(fault)) {
    throw new ImageUnavailable('the registry has no such image');
  }
  throw new PublicError(`ECR answered ecr:BatchGetImage with ${fault}`);
}
