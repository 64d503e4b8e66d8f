import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { routeUrl } from '../../lib/core/route-token.ts';
import { Lease } from '../../lib/kube/kinds.ts';
import { Application } from '../../lib/status/application.ts';
import { applicationCrd } from '../../lib/status/application-crd.ts';
import { storedView } from '../../lib/status/page/read.ts';
import { useCluster } from '../support/cluster.ts';
import { configMap, createNamespace } from '../support/objects.ts';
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
  const labCluster = useCluster();
  const env = {};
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
    await Promise.all([
      installCrd(labCluster.client, applicationCrd),
      ...['team-1', 'team-10'].map((name) => createNamespace(labCluster.client, name)),
    ]);
    const marked = (status, reason = status) => ({ 'podless.dev/health': status, 'podless.dev/health-reason': reason });
    await createAll(labCluster.client, [
      application('parent', 'team-1', [nested], { annotations: marked('Normal') }),
      application(
        'child',
        'team-1',
        ['Service'],
        of('parent', { annotations: marked('Failed', `e${'\u0301'.repeat(200)}`) }),
      ),
      application('wide', 'team-10', ['ConfigMap']),
      ...Array.from({ length: 31 }, (_, n) =>
        configMap(`c${n}`, 'team-10', {}, of('wide', { annotations: marked('Warning', 'Failed once, was Normal') })),
      ),
    ]);
    // The proxy makes the second cluster fail at will.
    lab = await startProxy(labCluster);
    const project = writeProject({ 'podless.yaml': { name: 'test', clusters: { prod: {}, lab: {} } } });
    deployed = await deployStack(project, { prod: cluster, lab }, ['status', 'page'], { env });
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
  const roots = (name = 'prod') => region(name).locator('> ul > li > details > summary .name').allInnerTexts();
  const summary = (text, name = 'prod') =>
    region(name).locator('summary', { has: page.locator('.name', { hasText: text }) });
  const focused = () => page.locator(':focus .name').innerText();

  async function open() {
    const response = await page.goto(url);
    await region().locator('summary').first().waitFor();
    return response;
  }

  const alert = () => region().getByRole('alert').innerText();
  const colourOf = (row) => row.locator('.status').evaluate((badge) => getComputedStyle(badge).color);

  /** Answers for `prod` in the function's place, with a report that the test may edit. */
  async function serveReport(count) {
    const applications = Array.from({ length: count }, (_, n) => {
      const name = `app-${String(n).padStart(4, '0')}`;
      return {
        namespace: `team-${n % 20}`,
        name,
        status: 'Problem',
        reason: `why ${name}`,
        ready: 0,
        total: 0,
        components: [],
      };
    });
    const served = { applications, ageSeconds: 1 };
    const roots = () => served.applications.map(({ namespace, name }) => `${namespace}/${name}`);
    await page.route('**/clusters/prod', (route) => route.fulfill({ json: { ...served, roots: roots() } }));
    return served;
  }

  test('shows the trees worst first, with reasons, and can be worked by keyboard', async () => {
    await open();
    expect(await roots()).toEqual(['shop/store', 'shop/odd', 'shop/yang', 'shop/blog']);
    expect(await region().locator('.age').innerText()).toMatch(/^Checked \d+ (second|minute)s? ago$/);
    const badges = await region().locator('button.status').count();
    for (const key of ['/', 'Tab', ...Array(badges).fill('Tab'), 'Tab', 'Enter']) await page.keyboard.press(key);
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
    expect(await region('lab').getByRole('alert').innerText()).toBe('The cluster could not be read: injected 403.');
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
    expect(await alert()).toMatch(
      /^The status function has had no successful run .* The last run failed: could not list Pod$/,
    );
    expect([await page.title(), await roots()]).toEqual([
      'Out of date: test status',
      ['shop/store', 'shop/odd', 'shop/yang', 'shop/copy', 'shop/blog'],
    ]);
    expect([await focused(), await summary('cart').isVisible()]).toEqual(['shop/store', true]);
    await cluster.client.delete(made, made.metadata);
    await deployed.invoke('status');
  });

  test('shows each cluster by itself, and a link or a reload gives the same view', async () => {
    await open();
    await expect.poll(() => roots('lab')).toEqual(['team-10/wide', 'team-1/parent']);
    await page.getByLabel('Cluster').selectOption('lab');
    await page.getByLabel('Namespace').selectOption('team-1');
    await page.getByRole('searchbox').fill('PAR');
    await summary('parent', 'lab').click();
    const shown = async (tab) => {
      await tab.getByText('Application child').waitFor();
      return [
        await tab.locator('section .name').allInnerTexts(),
        await tab.getByRole('searchbox').inputValue(),
        await tab.getByLabel('Namespace').inputValue(),
      ];
    };
    const expected = [['team-1/parent', 'Application child'], 'PAR', 'team-1'];
    expect(await shown(page)).toEqual(expected);
    await page.reload();
    expect(await shown(page)).toEqual(expected);
    const colleague = await browser.newPage({ ignoreHTTPSErrors: true });
    await colleague.goto(page.url());
    expect(await shown(colleague)).toEqual(expected);
    await colleague.close();
    expect(complaints).toEqual([]);
  });

  test('filters exactly by status, also inside a parent that is annotated healthy', async () => {
    await open();
    const failed = region('lab').getByRole('button', { name: '1 Failed' });
    await failed.click();
    expect([await roots('lab'), await failed.getAttribute('aria-pressed')]).toEqual([['team-1/child'], 'true']);
    await failed.click();
    for (const [text, expected] of [
      ['Failed', ['team-1/child']],
      ['normal', ['team-1/parent']],
    ]) {
      await page.getByRole('searchbox').fill(text);
      expect(await roots('lab')).toEqual(expected);
    }
    await page.getByRole('searchbox').clear();
    await page.getByLabel('Unhealthy only').check();
    expect(await roots('lab')).toEqual(['team-1/child', 'team-10/wide']);
  });

  test('filters exactly by namespace, counts the matches, and keeps "Show more" over a reload', async () => {
    await serveReport(1000);
    await open();
    await page.getByRole('searchbox').fill('team-1');
    expect([await region().getByRole('status').innerText(), (await roots()).length]).toEqual(['50 of 1,000', 50]);
    expect(await region().locator('.heading').innerText()).toContain('with exactly that namespace');
    await page.getByRole('searchbox').clear();
    await region().getByRole('button', { name: 'Show more' }).click();
    expect(await focused()).toBe('team-0/app-0200');
    await page.reload();
    await expect.poll(async () => (await roots()).length).toBe(400);
  });

  test('a change keeps the scroll position, the focus and the selection', async () => {
    const served = await serveReport(150);
    await page.clock.install();
    await open();
    await summary('app-0002').click();
    const reading = summary('app-0100');
    await reading.scrollIntoViewIfNeeded();
    await reading.locator('.reason').evaluate((reason) => getSelection().selectAllChildren(reason));
    const { y } = await reading.boundingBox();
    // Rows arrive above, one in view changes, and the focused one moves to the end.
    const { applications } = served;
    applications[99].status = 'Failed';
    applications.push(...applications.splice(2, 1));
    applications.unshift(...['a', 'b', 'c'].map((name) => ({ ...applications[0], name: `new-${name}` })));
    await page.clock.fastForward(15_000);
    await summary('new-c').waitFor();
    expect((await roots()).slice(0, 153)).toEqual(applications.map(({ namespace, name }) => `${namespace}/${name}`));
    expect(Math.abs((await reading.boundingBox()).y - y)).toBeLessThan(2);
    expect([await focused(), await page.evaluate(() => String(getSelection()))]).toEqual([
      'team-2/app-0002',
      'why app-0100',
    ]);
  });

  test.each([
    ['a cut network', (route) => route.abort(), 'The server cannot be reached.'],
    [
      'a gateway error',
      (route) => route.fulfill({ status: 504, body: '<html>' }),
      'The server gave no report (HTTP 504).',
    ],
    ['a sign-in page', (route) => route.fulfill({ body: '<html>' }), 'The server gave no report (HTTP 200).'],
    ['no answer', () => {}, 'The server did not answer in time.'],
  ])('after %s, old rows look old wherever one has scrolled to', async (_title, answer, sentence) => {
    await serveReport(100);
    await page.clock.install();
    await open();
    const row = summary('app-0080');
    await row.scrollIntoViewIfNeeded();
    const colour = await colourOf(row);
    await page.route('**/clusters/prod', answer);
    for (const ms of [15_000, ...(sentence.includes('in time') ? [36_000] : [])]) await page.clock.fastForward(ms);
    await expect.poll(alert).toContain(`${sentence} These rows are old`);
    expect((await region().getByRole('alert').boundingBox()).y).toBe(0);
    expect(await colourOf(row)).not.toBe(colour);
    expect(await page.title()).toBe('Out of date: test status');
    await page.unroute('**/clusters/prod', answer);
    await page.clock.fastForward(15_000);
    await expect
      .poll(async () => [await alert(), await colourOf(row), await page.title()])
      .toEqual(['', colour, 'test status']);
  });

  test('says why a component has no reason, and keeps stacked marks inside their line', async () => {
    await open();
    await summary('wide', 'lab').click();
    expect((await region('lab').locator('div.row .reason').allInnerTexts()).slice(29)).toEqual([
      'Failed once, was Normal',
      'Only the worst 30 components have a stored reason. Run "podless status team-10/wide".',
    ]);
    await summary('wide', 'lab').click();
    const above = () => summary('wide', 'lab').screenshot();
    await page.mouse.move(0, 0);
    await summary('wide', 'lab').blur();
    const before = await above();
    await summary('parent', 'lab').press('Enter');
    await summary('child', 'lab').waitFor();
    expect((await above()).equals(before)).toBe(true);
  });

  test('what the function no longer checks, or has not checked since it changed, is not shown as current', async () => {
    await createNamespace(labCluster.client, 'kappnav');
    const config = await labCluster.client.create(
      configMap('kappnav-config', 'kappnav', { 'app-namespaces': 'team-1' }),
    );
    await labCluster.client.patch(
      Application,
      { name: 'parent', namespace: 'team-1' },
      { spec: { assemblyPhase: 'Pending' } },
    );
    await open();
    await expect.poll(() => roots('lab')).toEqual(['team-1/child', 'team-1/parent']);
    expect(await summary('parent', 'lab').innerText()).toMatch(/^Unknown.*has not checked its latest change/s);
    await labCluster.client.delete(config, config.metadata);
  });

  test('a link that is cut off says how to get a new one', async () => {
    for (const link of [url.slice(0, -5), url.slice(0, url.lastIndexOf('/')), `${url}/x`]) {
      const response = await page.goto(link);
      expect([response.ok(), response.headers()['cache-control']]).toEqual([false, 'no-store']);
      expect(await page.locator('body').innerText()).toMatch(/^This link is incomplete.*"npx serverless page-url"/);
    }
  });

  test('an open page outlives the first half of a token rotation, and says so when its token is gone', async () => {
    const next = 'n'.repeat(48);
    async function rotateTo(...secrets) {
      env.PODLESS_SECRETS = secrets.join();
      await deployed.redeploy();
      await Promise.all([page.waitForResponse('**/clusters/prod'), page.clock.fastForward(15_000)]);
    }
    await page.clock.install();
    await open();
    await rotateTo(next, deployed.stack.endpoint.secret);
    expect((await requests.findLast((request) => request.url().endsWith('/clusters/prod')).response()).status()).toBe(
      200,
    );
    await rotateTo(next);
    await expect.poll(alert).toMatch(/^This link is incomplete, or has been replaced.*These rows are old/);
    expect(await roots()).toContain('shop/store');
    url = routeUrl({ ...deployed.stack.endpoint, secret: next }, 'page', 'prod');
    await open();
    expect(await alert()).not.toContain('link');
  });
});
