import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { routeUrl } from '../../lib/core/route-token.ts';
import { Lease } from '../../lib/kube/kinds.ts';
import { applicationCrd } from '../../lib/status/application-crd.ts';
import { storedView } from '../../lib/status/page/read.ts';
import { useCluster } from '../support/cluster.ts';
import { createNamespace } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { startProxy } from '../support/proxy.ts';
import { deployStack } from '../support/stack.ts';
import { application, crashingPod, createAll, installCrd, nested, of, service, web } from './objects.ts';

test('the first format of what is stored on an Application can be shown', () => {
  const link = '/apis/apps/v1/namespaces/shop/deployments/web';
  const annotations = {
    'kappnav.status.value': 'Warning',
    'podless.dev/status-details':
      '{"format":1,"rank":2,"reasons":{"/apis/apps/v1/namespaces/shop/deployments/web":"1/3 available"}}',
  };
  const status = {
    componentsReady: '0/1',
    components: [{ group: 'apps', kind: 'Deployment', name: 'web', link, status: 'Warning' }],
    conditions: [{ type: 'Ready', status: 'False', reason: 'Warning', message: 'Deployment shop/web: 1/3 available' }],
  };
  expect(storedView({ metadata: { name: 'a', namespace: 'shop', annotations }, status })).toEqual({
    namespace: 'shop',
    name: 'a',
    status: 'Warning',
    reason: 'Deployment shop/web: 1/3 available',
    rank: 2,
    ready: 0,
    total: 1,
    components: [
      { group: 'apps', kind: 'Deployment', namespace: 'shop', name: 'web', status: 'Warning', reason: '1/3 available' },
    ],
  });
});

function findChromium() {
  try {
    return execFileSync('sh', ['-c', 'command -v chromium || command -v google-chrome'], { encoding: 'utf8' }).trim();
  } catch {
    return undefined;
  }
}

const executablePath = findChromium();

// .ci/run installs it.
describe.skipIf(!executablePath)('the status page in Chromium', () => {
  const cluster = useCluster();
  const ns = 'shop';
  const markup = '<img src=x onerror="document.title=1"></script>&amp;';
  let [browser, deployed, lab, url, page, complaints, requests] = [];

  beforeAll(async () => {
    await Promise.all([installCrd(cluster.client, applicationCrd), createNamespace(cluster.client, ns)]);
    const annotations = { 'podless.dev/health': 'Warning', 'podless.dev/health-reason': markup + 'x'.repeat(200) };
    await createAll(cluster.client, [
      application('store', ns, [nested]),
      application('cart', ns, ['Deployment.apps', 'Service'], of('store')),
      web('cart', ns, of('cart'), 2),
      crashingPod('cart-1', ns, of('cart')),
      service('cart', ns, of('cart')),
      application('blog', ns, ['Service']),
      service('blog', ns, of('blog')),
      application('odd', ns, ['Service']),
      service('odd', ns, of('odd', { annotations })),
      application('yin', ns, [nested], of('yang')),
      application('yang', ns, [nested], of('yin')),
    ]);
    // One API server stands for both clusters, and the proxy makes the second fail at will.
    lab = await startProxy(cluster);
    const project = writeProject({ 'podless.yaml': { name: 'test', clusters: { prod: {}, lab: {} } } });
    deployed = await deployStack(project, { prod: cluster, lab }, ['status', 'page']);
    await deployed.invoke('status');
    url = routeUrl(deployed.stack.endpoint, 'page', 'prod');
    browser = await chromium.launch({ executablePath });
    return () => Promise.all([browser.close(), deployed.stop(), lab.stop()]);
  });

  beforeEach(async () => {
    // The local gateway's certificate is self-signed.
    page = await browser.newPage({ ignoreHTTPSErrors: true });
    [complaints, requests] = [[], []];
    page.on('console', (message) => complaints.push(message.text()));
    page.on('pageerror', (error) => complaints.push(error.message));
    page.on('request', (request) => requests.push(request));
  });
  afterEach(async () => {
    lab.reset();
    await page.close();
  });

  const region = (name = 'prod') => page.getByRole('region', { name });
  const roots = () => region().locator('> ul > li > details > summary .name').allInnerTexts();
  const summary = (text) => region().locator('summary', { has: page.locator('.name', { hasText: text }) });
  const focused = () => page.locator(':focus .name').innerText();

  async function open() {
    const response = await page.goto(url);
    await region().locator('summary').first().waitFor();
    return response;
  }

  test('shows the trees worst first, with reasons, and can be worked by keyboard', async () => {
    await open();
    expect(await roots()).toEqual(['shop/store', 'shop/odd', 'shop/yang', 'shop/blog']);
    expect(await region().locator('.age').innerText()).toMatch(/^Checked \d+ (second|minute)s? ago$/);
    for (const key of ['/', 'Tab', 'Tab', 'Enter']) await page.keyboard.press(key);
    await summary('cart').waitFor();
    for (const key of ['Tab', 'Space']) await page.keyboard.press(key);
    expect(await focused()).toBe('Application cart');
    expect(await region().locator('div.row', { hasText: 'Deployment cart' }).innerText()).toMatch(
      /Problem.*2\/3 available; Pod cart-1: .*CrashLoopBackOff/s,
    );
    for (const name of ['yang', 'yin']) await summary(name).click();
    await region().getByText('a cycle: see above').waitFor();
    expect(complaints).toEqual([]);
  });

  test('filters by any word, and by health', async () => {
    await open();
    await page.getByRole('searchbox').fill('oomkilled DEPLOYMENT');
    expect(await roots()).toEqual(['shop/cart', 'shop/store']);
    await page.getByRole('searchbox').fill('blog');
    expect(await roots()).toEqual(['shop/blog']);
    await page.getByLabel('Unhealthy only').check();
    expect(await region().locator('.note').innerText()).toBe('Nothing matches.');
  });

  test('keeps text as text, and its token to itself', async () => {
    const headers = (await open()).headers();
    await summary('odd').click();
    expect(await region().locator('div.row .reason').innerText()).toContain(markup);
    expect([await page.locator('img').count(), await page.title(), complaints]).toEqual([0, 'test status', []]);
    expect(headers).toMatchObject({ 'cache-control': 'no-store', 'referrer-policy': 'no-referrer' });
    expect(requests.map((request) => request.url()).sort()).toEqual([
      url,
      `${url}/clusters/lab`,
      `${url}/clusters/prod`,
    ]);
    for (const request of requests) expect((await request.allHeaders()).referer).toBeUndefined();
    expect(headers['content-security-policy']).toMatch(/^default-src 'none'; script-src 'sha256-[^ ]+'; /);
    await expect(page.evaluate(() => Object.assign(document.body, { innerHTML: '<b>' }))).rejects.toThrow(
      'TrustedHTML',
    );
    expect(deployed.lines.join()).not.toContain(url.split('/').at(-1));
  });

  test("opens only to its own route's token, and only for reading", async () => {
    const foreign = routeUrl(deployed.stack.endpoint, 'validate', 'prod').replace('/validate/', '/page/');
    const answers = await Promise.all([
      page.request.get(foreign),
      page.request.get(`${foreign}/clusters/prod`),
      page.request.get(`${url}/clusters/nowhere`),
      page.request.post(url),
    ]);
    expect(answers.map((answer) => [answer.status(), answer.headers()['cache-control']])).toEqual(
      [403, 403, 404, 405].map((code) => [code, 'no-store']),
    );
  });

  test('fits a phone, and follows the dark setting', async () => {
    await page.setViewportSize({ width: 320, height: 640 });
    await open();
    for (const name of ['store', 'cart', 'odd']) await summary(name).click();
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(320);
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    expect(await background()).toBe('rgb(246, 247, 249)');
    await page.emulateMedia({ colorScheme: 'dark' });
    expect(await background()).toBe('rgb(18, 21, 26)');
  });

  test('a cluster that cannot be read says so, and hides no other', async () => {
    lab.fault = () => ({ code: 403 });
    await open();
    expect(await region('lab').getByRole('alert').innerText()).toBe('Could not be read: injected 403');
    expect(await region('lab').getByText('No Applications').count()).toBe(0);
  });

  test('refreshes in place, and marks data that is old or was never checked', async () => {
    await page.clock.install();
    await open();
    await summary('store').press('Enter');
    await summary('cart').waitFor();
    const copied = { annotations: { 'kappnav.status.value': 'Normal', 'podless.dev/status-details': '{' } };
    const [made] = await createAll(cluster.client, [application('copy', ns, ['Service'], copied)]);
    const annotations = {
      'podless.dev/last-success': new Date(Date.now() - 7_300_000).toISOString(),
      'podless.dev/last-failure': 'could not list Pod',
    };
    await cluster.client.patch(Lease, { name: 'status', namespace: 'podless-test' }, { metadata: { annotations } });
    await page.clock.fastForward(15_000);
    expect(await summary('copy').innerText()).toMatch(/^Unknown.*has not checked it yet/s);
    expect(await region().locator('.stale').innerText()).toBe('Checked 2 hours ago');
    expect(await region().getByRole('alert').innerText()).toBe('The last run failed: could not list Pod');
    expect([await focused(), await summary('cart').isVisible()]).toEqual(['shop/store', true]);
    await cluster.client.delete(made, made.metadata);
  });
});
