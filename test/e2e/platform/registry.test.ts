import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { admit } from 'podless/testing';
import { afterAll, beforeAll, beforeEach, expect, test, vi } from 'vitest';
import { knownImages } from '../../../examples/registry/hooks/known-images.ts';
import { pod } from '../../support/objects.ts';

const registry = '123456789012.dkr.ecr.eu-west-1.amazonaws.com';
const found = [200, { imageDetails: [{}] }];
let answer;
let asked;

const ecr = createServer(async (request, response) => {
  asked.push({ headers: request.headers, body: await json(request), closed: once(response, 'close') });
  if (answer) response.writeHead(answer[0]).end(JSON.stringify(answer[1]));
});

beforeAll(async () => {
  await once(ecr.listen(0, '127.0.0.1'), 'listening');
  vi.stubEnv('AWS_ENDPOINT_URL_ECR', `http://127.0.0.1:${ecr.address().port}`);
  vi.stubEnv('AWS_ACCESS_KEY_ID', 'test-key');
  vi.stubEnv('AWS_SECRET_ACCESS_KEY', 'test-secret');
  vi.stubEnv('AWS_SESSION_TOKEN', 'test-token');
});
beforeEach(() => {
  [answer, asked] = [found, []];
});
afterAll(() => ecr.close().closeAllConnections());

const denialsOf = async (image) =>
  (await admit(knownImages, pod('web', 'shop', { image }), { values: { registry } })).denials;

test('asks once for an image, with a signed request', async () => {
  for (const _ of [1, 2]) expect(await denialsOf(`${registry}/team/web:1`)).toEqual([]);
  expect(asked).toMatchObject([
    {
      headers: { authorization: expect.stringMatching(/Credential=test-key\/\d+\/eu-west-1\/ecr\//) },
      body: { registryId: '123456789012', repositoryName: 'team/web', imageIds: [{ imageTag: '1' }] },
    },
  ]);
});

test('denies another registry without asking', async () => {
  expect(await denialsOf(`${registry}.example/web:1`)).toEqual([`${registry}.example/web:1 is not from ${registry}`]);
  expect(asked).toEqual([]);
});

test('denies a missing image until it is pushed', async () => {
  answer = [400, { __type: 'ImageNotFoundException' }];
  expect(await denialsOf(`${registry}/web:2`)).toEqual([`${registry}/web:2 is not in the registry`]);
  answer = found;
  expect(await denialsOf(`${registry}/web:2`)).toEqual([]);
});

test('denies when the registry refuses to say', async () => {
  answer = [400, { __type: 'AccessDeniedException' }];
  expect(await denialsOf(`${registry}/web:3`)).toEqual(['failed: ECR answered 400 AccessDeniedException']);
});

test('denies, and hangs up, when the registry never answers', async () => {
  answer = undefined;
  expect(await denialsOf(`${registry}/web:4`)).toEqual([expect.stringMatching(/^failed: /)]);
  await asked[0].closed;
});
