import { once } from 'node:events';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { loopbackCertificate } from '../../lib/dev/local/certificate.ts';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { printKubeconfig } from '../../lib/kube/print-kubeconfig.ts';
import { scratchFolder, writeFiles } from '../support/project.ts';
import { credentials, dateOf, sdkToken } from './aws.ts';

/** The stand-ins name a role's access key after the role. */
export const roleOf = (accessKeyId) => `arn:aws:iam::123456789012:role/${accessKeyId}`;

/** Does what EKS does with a token: checks its signature, then looks up the access entry. */
async function whoIs(aws, eks, token) {
  const { searchParams } = new URL(Buffer.from(token.replace('k8s-aws-v1.', ''), 'base64url').toString());
  const [accessKeyId] = searchParams.get('X-Amz-Credential').split('/');
  const signed = await sdkToken(eks, { ...credentials, accessKeyId }, dateOf(searchParams.get('X-Amz-Date')));
  if (token !== signed) return undefined;
  if (accessKeyId === credentials.accessKeyId) return { username: 'operator', groups: ['system:masters'] };
  const groups = aws.accessEntries.get(`${eks.region} ${eks.name} ${roleOf(accessKeyId)}`);
  return groups && { username: roleOf(accessKeyId), groups };
}

/** A real API server that takes EKS tokens, and that the stand-in `aws` describes. */
export async function startEks(aws, eks) {
  const certificate = await loopbackCertificate();
  const authenticator = createServer(certificate, async (request, response) => {
    const review = await json(request);
    const user = await whoIs(aws, eks, review.spec.token).catch(() => undefined);
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ ...review, status: { authenticated: Boolean(user), user } }));
  });
  await once(authenticator.listen(0, '127.0.0.1'), 'listening');
  const server = `https://127.0.0.1:${authenticator.address().port}`;
  const config = printKubeconfig({ server, ca: certificate.cert, token: 'none' });
  const file = join(writeFiles(scratchFolder(), { config }), 'config');
  const cluster = await startCluster({ flags: [`--authentication-token-webhook-config-file=${file}`] });
  const address = { endpoint: cluster.server, ca: Buffer.from(cluster.certificate.cert).toString('base64') };
  aws.clusters.set(`${eks.region} ${eks.name}`, {
    endpoint: address.endpoint,
    certificateAuthority: { data: address.ca },
  });
  return {
    ...cluster,
    address,
    async stop() {
      await cluster.stop();
      authenticator.close().closeAllConnections();
    },
  };
}
