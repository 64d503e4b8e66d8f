import { randomUUID } from 'node:crypto';
import { request } from 'node:https';
import { messageOf } from '../../core/errors.ts';
import { withoutTokens } from '../../core/redact.ts';
import { readBody } from '../../kube/transport.ts';
import { canaryPrefix } from '../canary.ts';

const timeoutMs = 10_000;
const attempts = 2;

async function probeOnce(url: string, caBundle?: string): Promise<void> {
  const uid = randomUUID();
  const ca = caBundle ? Buffer.from(caBundle, 'base64') : undefined;
  const options = { method: 'POST', ca, agent: false, signal: AbortSignal.timeout(timeoutMs) };
  const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', request: { uid, dryRun: true } };
  const { status, body } = await new Promise<{ status?: number; body: string }>((resolve, reject) => {
    request(`${url}/${canaryPrefix}`, { ...options, headers: { 'content-type': 'application/json' } }, (response) => {
      readBody(response).then((text) => resolve({ status: response.statusCode, body: text }), reject);
    })
      .on('error', reject)
      .end(JSON.stringify(review));
  });
  if (status !== 200 || !body.includes(uid)) throw new Error(`it answered ${status}: ${body.slice(0, 200)}`);
}

/** Sends a dry-run review to a route's URL, from here. Resolves if it is answered; else rejects with why, and no token. */
export async function probe(url: string, caBundle?: string): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      return await probeOnce(url, caBundle);
    } catch (error) {
      if (attempt === attempts) throw new Error(withoutTokens(`${url} does not answer: ${messageOf(error)}`));
    }
  }
}
