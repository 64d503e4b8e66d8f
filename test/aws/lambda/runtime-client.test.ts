import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { buildFunctions } from '../../../lib/build/functions.ts';
import { functionNames } from '../../../lib/core/names.ts';
import { loopbackCertificate } from '../../../lib/dev/local/certificate.ts';
import { startGateway } from '../../../lib/dev/local/gateway.ts';
import { functionKubeconfigs } from '../../../lib/dev/local/identities.ts';
import { startInvokeApi } from '../../../lib/dev/local/invoke-api.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { useCluster } from '../../support/cluster.ts';
import { configMap, crd } from '../../support/objects.ts';
import { scratchFolder, writeProject } from '../../support/project.ts';
import { httpEvent, routePath } from '../../support/review.ts';
import { checkedMap, teamHook, verdictOf } from '../service.ts';
import { runtimeClient, startUnderRuntimeClient } from './runtime-client.ts';

const hooks = `
  import { convert, mutate, validate, watch } from 'podless';
  import { ConfigMap } from 'podless/kinds';
  const at = (version) => ({ apiVersion: 'example.com/' + version, kind: 'Widget' });
  export const stamps = mutate(ConfigMap, { labels: { stamp: 'yes' } }, ({ object }) => { object.data = { by: 'mutate' }; });
  export const loops = validate(ConfigMap, { labels: { loop: 'yes' }, timeoutSeconds: 4 }, () => { for (;;); });
  export const forgets = validate(ConfigMap, { labels: { forget: 'yes' } }, () => { Promise.reject(new Error('forgotten')); });
  export const toV2 = convert(at('v1'), at('v2'), { up: (w) => ({ ...w, spec: { by: 'convert' } }), down: (w) => w });
  export const sees = watch(ConfigMap, { labels: { stamp: 'yes' } }, ({ object, log }) => log.info('saw ' + object.metadata.name));
  export const woken = watch(ConfigMap, { wake: true, labels: { wake: 'yes' } }, ({ log }) => log.info('was woken'));`;

// The client's native part builds only on Linux.
describe.runIf(process.platform === 'linux')("under AWS's runtime client, frozen between calls", () => {
  const cluster = useCluster();
  const secret = 'a-secret-of-over-24-characters';
  const lambdas = {};
  const labelled = (label) => configMap(label, 'default', {}, { labels: { [label]: 'yes' } });
  const wokenRuns = [];
  let gateway;
  let invokeApi;

  beforeAll(async () => {
    const client = await runtimeClient();
    const project = await loadProject(
      writeProject({
        'hooks/all.ts': hooks,
        'hooks/team.ts': teamHook(),
        'crds/widget.yaml': crd('Widget', { versions: ['v1', 'v2'] }),
      }),
    );
    const { settings } = project;
    const outDirectory = scratchFolder();
    const built = await buildFunctions(project, {
      functions: functionNames,
      clusters: [settings],
      outDirectory,
      platform: 'lambda',
    });
    const kubeconfigs = await functionKubeconfigs(
      project,
      { settings, kubeconfig: cluster.kubeconfig },
      functionNames,
      outDirectory,
    );
    const certificate = await loopbackCertificate();
    gateway = await startGateway(
      certificate,
      async (event) => (await lambdas[event.rawPath.split('/')[1]].invoke(event)).result,
    );
    invokeApi = await startInvokeApi((event) => wokenRuns.push(lambdas.events.invoke(event)));
    for (const { name, folder } of built) {
      lambdas[name] = await startUnderRuntimeClient(client, folder, {
        PODLESS_STACK: 'test',
        PODLESS_URL: gateway.url,
        PODLESS_SECRETS: secret,
        PODLESS_CA_BUNDLE: btoa(certificate.cert),
        PODLESS_KUBECONFIGS: JSON.stringify({ default: kubeconfigs[name] }),
        ...(name === 'wake' && invokeApi.env),
      });
    }
  }, 900_000);
  afterAll(() =>
    Promise.all([gateway?.close(), invokeApi?.close(), ...Object.values(lambdas).map((lambda) => lambda.stop())]),
  );

  const goodRun = { result: { default: expect.objectContaining({ failures: [] }) } };

  test('reconcile registers the webhooks, which validate, mutate and convert', async () => {
    const { client } = cluster;
    expect(await lambdas.reconcile.invoke()).toEqual(goodRun);
    await expect.poll(() => verdictOf(client, checkedMap())).toContain('needs a team');
    await expect
      .poll(async () => (await client.with({ dryRun: true }).create(labelled('stamp'))).data)
      .toEqual({ by: 'mutate' });
    const metadata = { name: 'one', namespace: 'default' };
    await client.create({ apiVersion: 'example.com/v1', kind: 'Widget', metadata });
    expect((await client.get({ apiVersion: 'example.com/v2', kind: 'Widget' }, metadata)).spec).toEqual({
      by: 'convert',
    });
  });

  test('a hook that loops or forgets an await leaves its function serving', async () => {
    expect(await verdictOf(cluster.client, labelled('loop'))).toContain('loops: failed');
    expect(await verdictOf(cluster.client, labelled('forget'))).toBe('allowed');
    expect(await verdictOf(cluster.client, checkedMap())).toContain('needs a team');
    await expect.poll(() => lambdas.validate.output).toMatch(/forgotten.*"hook":"forgets"/);
  });

  test('the scheduled functions run again after a freeze, and their logs are out before it', async () => {
    const runAll = () => Promise.all(['reconcile', 'events', 'status', 'audit'].map((name) => lambdas[name].invoke()));
    expect(await runAll()).toEqual(Array(4).fill(goodRun));
    await cluster.client.create(labelled('stamp'));
    expect(await runAll()).toEqual(Array(4).fill(goodRun));
    await expect.poll(() => lambdas.events.output).toContain('saw stamp');
    await expect.poll(() => lambdas.status.output.match(/"GoodRuns":1/g)).toHaveLength(2);
  });

  test('wake starts events for a write, and again after a freeze', async () => {
    let made = 0;
    const write = () => cluster.client.create(configMap(`wake-${made++}`, 'default', {}, { labels: { wake: 'yes' } }));
    // The API server takes a moment to load the webhook, and wake starts one run a second at most.
    await expect.poll(() => write().then(() => wokenRuns.length), { interval: 500 }).toBeGreaterThan(1);
    for (const run of await Promise.all(wokenRuns)) expect(run).toEqual(goodRun);
    await expect.poll(() => lambdas.events.output).toContain('was woken');
    await expect.poll(() => lambdas.wake.output).toContain('"Wakes":1');
  });

  test('the page opens', async () => {
    const event = httpEvent(routePath(secret, 'page', 'clusters/default'), '', {
      requestContext: { http: { method: 'GET' } },
    });
    expect((await lambdas.page.invoke(event)).result.statusCode).toBe(200);
  });
});
