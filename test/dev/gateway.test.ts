import { request } from 'node:https';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { probe } from '../../lib/admission/registration/index.ts';
import { loopbackCertificate } from '../../lib/dev/local/certificate.ts';
import { startGateway } from '../../lib/dev/local/gateway.ts';

let certificate;
let gateway;
let answer;

beforeAll(async () => {
  certificate = await loopbackCertificate();
  gateway = await startGateway(certificate, async () => answer);
});
afterAll(() => gateway.close());

const statusOf = (body) =>
  new Promise((resolve, reject) => {
    const options = { method: 'POST', ca: certificate.cert };
    request(gateway.url, options, (response) => resolve(response.resume().statusCode))
      .on('error', reject)
      .end(body);
  });

test("Lambda's limit counts a body's escapes, in both directions", async () => {
  const [plain, quoted] = ['x'.repeat(6_000_000), '"'.repeat(3_200_000)];
  answer = { body: plain };
  expect(await statusOf(plain)).toBe(200);
  expect(await statusOf(quoted)).toBe(413);
  expect(await statusOf('x'.repeat(6 * 1024 * 1024))).toBe(413);
  answer = { body: quoted };
  expect(await statusOf('')).toBe(500);
});

test("a probe names the usual cause of API Gateway's own 403", async () => {
  answer = { statusCode: 403, body: '{"message":"Forbidden"}' };
  await expect(probe(gateway.url, btoa(certificate.cert))).rejects.toThrow('execute-api endpoint with private DNS');
});
