import { gunzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { page } from '../../../lib/aws/lambda/page.ts';
import { resolveSettings } from '../../../lib/core/settings/load.ts';
import { scriptFile } from '../../../lib/status/page/document.ts';
import { scratchFolder, writeFiles } from '../../support/project.ts';
import { httpEvent, routePath } from '../../support/review.ts';

const secret = 'a-secret-of-over-24-characters';
beforeAll(() => void vi.stubEnv('PODLESS_SECRETS', secret));
afterAll(() => void vi.unstubAllEnvs());

function open(headers) {
  const { clusters } = resolveSettings({ name: 'shop', revision: '1.0.0', clusters: { default: {} } }, '.');
  const event = httpEvent(routePath(secret, 'page'), '', { headers, requestContext: { http: { method: 'GET' } } });
  const directory = writeFiles(scratchFolder(), { [scriptFile]: '' });
  return page({ clusters, directory })(event, { getRemainingTimeInMillis: () => 30_000 });
}

test('the page is compressed for a client that takes gzip, and for no other', async () => {
  const { body } = await open({});
  expect(body).toContain('<html');
  for (const refusing of ['br', 'gzip;q=0']) expect((await open({ 'accept-encoding': refusing })).body).toBe(body);
  const compressed = await open({ 'accept-encoding': 'gzip, deflate, br, zstd' });
  expect(compressed.headers).toMatchObject({ 'Content-Encoding': 'gzip', 'cache-control': 'no-store' });
  expect(gunzipSync(Buffer.from(compressed.body, 'base64')).toString()).toBe(body);
});
