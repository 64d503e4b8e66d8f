/** Two checks that a webhook URL answers: one made by the API server, and one made from here. */
import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { request } from 'node:https';
import { messageOf } from '../../core/errors.ts';
import { stateNamespace, type WebhookFunction } from '../../core/names.ts';
import { poll } from '../../core/poll.ts';
import { withoutTokens } from '../../core/redact.ts';
import type { Endpoint } from '../../core/route-token.ts';
import type { Settings } from '../../core/settings/index.ts';
import { webhookUrl } from '../../hooks/webhook-url.ts';
import type { Run } from '../../kube/run.ts';
import { readBody } from '../../kube/transport.ts';
import { canaryPrefix } from '../canary.ts';
import { type Configuration, canaryName, configurationKinds } from './resources.ts';

const webhookName = 'canary.podless.dev';
const label = 'podless.dev/canary';
const canaryTimeoutMs = 15_000;

/** A URL of the function whose token runs no hook. */
export const canaryUrl = (endpoint: Endpoint, route: WebhookFunction, { cluster }: Settings): string =>
  webhookUrl(endpoint, route, cluster.name, canaryPrefix);

/**
 * Makes the API server call `target`, through a temporary webhook that matches only our own dry run. A URL may be
 * reachable from here and not from the control plane, and registering it would then block the cluster's writes.
 * Throws only if the API server reports that this call failed. The API server loads configurations of one kind in
 * order, so once the canary has answered, those written before it are in effect too.
 */
export async function callThroughApiServer(run: Run, target: WebhookFunction, endpoint: Endpoint): Promise<void> {
  const route = target === 'convert' ? 'validate' : target;
  const { client, settings } = run;
  const { apiVersion, kind } = configurationKinds[route];
  const [name, id] = [canaryName(settings.name), randomUUID()];
  const webhook = {
    name: webhookName,
    clientConfig: { url: `${canaryUrl(endpoint, target, settings)}/${canaryPrefix}${id}`, caBundle: endpoint.caBundle },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
    objectSelector: { matchLabels: { [label]: id } },
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  await client.apply<Configuration>({ apiVersion, kind, metadata: { name }, webhooks: [webhook] }, { force: true });
  let answered = false;
  const dryRun = client.with({
    dryRun: true,
    onWarning(warning) {
      answered ||= warning.includes(id);
    },
  });
  const metadata = { name: 'canary', namespace: stateNamespace(settings.name), labels: { [label]: id } };
  const sendCanary = async (): Promise<true | undefined> => {
    await dryRun.create({ apiVersion: 'v1', kind: 'ConfigMap', metadata });
    return answered || undefined;
  };
  try {
    await poll(run.deadline.within(canaryTimeoutMs), sendCanary, { intervalMs: 20, immediate: false });
  } catch (error) {
    // Any other refusal, such as by the dead webhook that we are about to replace, proves nothing about this URL.
    if (messageOf(error).includes(`"${webhookName}"`))
      throw new Error(`the API server cannot call us: ${messageOf(error)}`);
  } finally {
    await client.delete(configurationKinds[route], { name });
  }
}

const probeTimeoutMs = 10_000;

async function probeOnce(url: string, caBundle?: string): Promise<void> {
  const uid = randomUUID();
  const ca = caBundle ? Buffer.from(caBundle, 'base64') : undefined;
  const options = { method: 'POST', ca, agent: false, signal: AbortSignal.timeout(probeTimeoutMs) };
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: { uid, dryRun: true } };
  const outgoing = request(`${url}/${canaryPrefix}`, { ...options, headers: { 'content-type': 'application/json' } });
  const response = await new Promise<IncomingMessage>((resolve, reject) => {
    outgoing.on('response', resolve).on('error', reject).end(JSON.stringify(review));
  });
  const [status, body] = [response.statusCode, await readBody(response)];
  if (status === 403 && /^\{"message": ?"Forbidden"\}$/.test(body.trim())) {
    throw new Error(
      'API Gateway answered 403 Forbidden. In a VPC, the usual cause is an execute-api endpoint with private DNS, which ' +
        'takes over the names of public APIs: turn its private DNS off, or set deploy.url to a custom domain',
    );
  }
  if (status !== 200 || !body.includes(uid)) throw new Error(`it answered ${status}: ${body.slice(0, 200)}`);
}

/** Sends a dry-run review straight to `url`, with one retry. Rejects unless it is answered, and masks the token. */
export async function probe(url: string, caBundle?: string): Promise<void> {
  try {
    await probeOnce(url, caBundle).catch(() => probeOnce(url, caBundle));
  } catch (error) {
    throw new Error(withoutTokens(`${url} does not answer: ${messageOf(error)}`));
  }
}
