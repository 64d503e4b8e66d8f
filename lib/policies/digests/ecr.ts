/** Asks ECR for the digest of a tag, as the function's IAM role. */
import aws4 from 'aws4';
import * as z from 'zod/mini';
import { PublicError } from '../../index.ts';
import { bodyOf, ImageUnavailable, isDigest, jsonOf, send } from './http.ts';
import type { Tag } from './registry.ts';

/** Whether a host is a private ECR registry. */
export const isEcr = (host: string): boolean =>
  /^\d{12}\.(dkr\.ecr(-fips)?\.[a-z\d-]+\.amazonaws\.com(\.cn)?|dkr-ecr(-fips)?\.[a-z\d-]+\.on\.aws)$/.test(host);

/** The account, the service and the region. */
const partsOf = (host: string): string[] => host.replace('.dkr.', '.dkr-').split('.');

/** The permission to read the manifests in a registry, or at a path in it. None unless it is ECR. */
export function ecrPermissions(prefix: string): { actions: string[]; resources: string[] }[] {
  const [host = '', ...segments] = prefix.split('/');
  if (!isEcr(host)) return [];
  const [account, , region] = partsOf(host);
  const arn = `arn:\${AWS::Partition}:ecr:${region}:${account}:repository${segments.map((each) => `/${each}`).join('')}`;
  return [{ actions: ['ecr:BatchGetImage'], resources: segments.length > 0 ? [arn, `${arn}/*`] : [`${arn}/*`] }];
}

const answerSchema = z.object({
  __type: z.optional(z.string()),
  images: z.optional(z.array(z.object({ imageId: z.object({ imageDigest: z.string() }) }))),
  failures: z.optional(z.array(z.object({ failureCode: z.string() }))),
});

export async function ecrDigest({ origin, repository, tag }: Tag, signal: AbortSignal): Promise<string> {
  const { host } = new URL(origin);
  const [account, service = '', region] = partsOf(host);
  const api = `${service.endsWith('-fips') ? 'ecr-fips' : 'api.ecr'}.${region}.amazonaws.com${host.endsWith('.cn') ? '.cn' : ''}`;
  const { AWS_ACCESS_KEY_ID, AWS_ENDPOINT_URL_ECR, AWS_ENDPOINT_URL } = process.env;
  if (!AWS_ACCESS_KEY_ID) throw new PublicError('there are no AWS credentials in the environment');
  const url = new URL(AWS_ENDPOINT_URL_ECR || AWS_ENDPOINT_URL || `https://${api}`);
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
