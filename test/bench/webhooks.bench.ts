import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { applyPatch } from 'rfc6902';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { createNamespace } from '../support/objects.ts';
import { scratchFolder, writeFiles } from '../support/project.ts';
import { admissionReview, httpEvent, routePath } from '../support/review.ts';
import { memoryOf, ms, percentile, report, sideBySide } from './measure.ts';
import { preparePepr } from './webhooks/pepr.ts';
import { listener, packageHooks, secret, startServer } from './webhooks/servers.ts';

const container = (name, privileged) => ({
  name,
  image: `registry.example/shop/${name}:2.0.1`,
  env: Array.from({ length: 24 }, (_, index) => ({
    name: `SHOP_OPTION_${index}`,
    value: `a-value-of-usual-length-${index}`,
  })),
  ports: [{ containerPort: 8443, protocol: 'TCP' }],
  resources: { requests: { cpu: '250m', memory: '256Mi' }, limits: { memory: '512Mi' } },
  livenessProbe: { httpGet: { path: '/healthz', port: 8443 } },
  securityContext: { privileged, runAsNonRoot: true },
});
const podOf = (privileged) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name: 'cart', namespace: 'shop', labels: { app: 'cart' } },
  spec: { containers: [container('cart', privileged), container('proxy', false)] },
});
const [good, bad] = [false, true].map((privileged) => JSON.stringify(admissionReview(podOf(privileged))));

const check =
  "object.spec.containers.filter((c) => c.securityContext?.privileged).map((c) => deny(c.name + ' is privileged'))";
const validator = (name, kind = 'Pod') => `export const ${name} = validate(${kind}, ({ object }) => ${check});`;
const plain = await packageHooks(
  `${validator('check')} export const label = mutate(Pod, ({ object }) => { object.metadata.labels.checked = 'true'; });`,
  ['validate', 'mutate'],
);
const reading = await packageHooks(
  `export const check = validate(Pod, { reads: [Namespace] }, async ({ object, namespace, kube }) =>
    (await kube.get(Namespace, { name: namespace })).metadata.labels.team ? ${check} : deny('no team'));`,
  ['validate'],
);

async function coldProcess() {
  const eventFile = join(
    writeFiles(scratchFolder(), { event: JSON.stringify(httpEvent(routePath(secret, 'validate', 'check'), bad)) }),
    'event',
  );
  let answer;
  const run =
    (...module) =>
    async () => {
      const started = performance.now();
      const { stderr } = spawnSync(
        process.execPath,
        [join(import.meta.dirname, 'webhooks/one-review.js'), eventFile, ...module],
        { env: { PODLESS_SECRETS: secret } },
      );
      const elapsed = performance.now() - started;
      answer = JSON.parse(stderr);
      return elapsed;
    };
  const { bare, podless } = await sideBySide(41, { bare: run(), podless: run(plain.validate) });
  assert.equal(JSON.parse(answer.body).response.status.message, 'check: cart is privileged');
  report('First review, against a bare Node process', podless / bare, 'x', {
    atMost: 1.5,
    detail: `${ms(podless)}, bare ${ms(bare)}`,
  });
  report('Its peak memory', Number(/VmHWM:\s+(\d+)/.exec(answer.status)[1]) / 1024, ' MiB', { atMost: 70 });
}

const emptyServer = { args: [listener], path: '/' };

async function firstVerdict(name, atLeast, contenders) {
  const measure = (contender) => async () => {
    const server = await startServer(contender, bad);
    await server.stop();
    if (contender !== emptyServer) assert.match(server.first.status.message, /cart is privileged/);
    return server.firstMs;
  };
  const { pepr, podless, floor } = await sideBySide(11, {
    pepr: measure(contenders.pepr),
    podless: measure(contenders.podless),
    floor: measure(emptyServer),
  });
  const detail = `${ms(podless)}, Pepr ${ms(pepr)}, empty server ${ms(floor)}`;
  report(name, pepr / podless, 'x faster', { atLeast, detail });
}

/** 6,000 reviews each, in alternating bursts. The first 500 warm the server up, and are not counted. */
async function warm(contenders, verify) {
  const servers = {};
  for (const [name, contender] of Object.entries(contenders))
    servers[name] = { ...(await startServer(contender, good)), ...contender, times: [] };
  for (let burst = 0; burst < 60; burst++) {
    for (const { post, path, times } of Object.values(servers)) {
      for (let count = 0; count < 100; count++) {
        const started = performance.now();
        const { body } = await post(path, good);
        times.push(performance.now() - started);
        assert.ok(body.includes('"allowed":true'));
      }
    }
  }
  const results = {};
  for (const [name, { post, path, times, pid, stop }] of Object.entries(servers)) {
    results[name] = {
      p50: percentile(times.slice(500), 0.5),
      p99: percentile(times.slice(500), 0.99),
      memory: memoryOf(pid, 'VmRSS'),
    };
    if (name !== 'floor') verify(JSON.parse((await post(path, bad)).body).response);
    await stop();
  }
  return results;
}

const denies = ({ status }) => assert.match(status.message, /cart is privileged/);
function labels({ patch }) {
  const pod = podOf(true);
  applyPatch(pod, JSON.parse(atob(patch)));
  assert.deepEqual(pod.metadata.labels, { app: 'cart', checked: 'true' });
}

async function manyHooks() {
  const five = ['a', 'b', 'c', 'd', 'e'];
  const matching = five.map((name) => validator(name)).join('\n');
  const others = Array.from({ length: 195 }, (_, index) =>
    validator(`other${index}`, `{ apiVersion: 'example.com/v1', kind: 'Kind${index}' }`),
  );
  const contender = async (code) => ({
    args: [listener, (await packageHooks(code, ['validate'])).validate],
    path: routePath(secret, 'validate', five.join()),
  });
  const { few, many } = await warm(
    { few: await contender(matching), many: await contender(matching + others.join('\n')) },
    denies,
  );
  report('200 hooks of which 5 match, against those 5 alone', many.p50 / few.p50, 'x', {
    atMost: 1.2,
    detail: `${ms(many.p50)}, ${ms(few.p50)}`,
  });
}

await coldProcess();
await manyHooks();
const cluster = await startCluster();
try {
  await createNamespace(cluster.client, 'shop', { team: 'checkout' });
  const pepr = await preparePepr(cluster);
  console.log(`Beside Pepr ${pepr.version}, without its random wait; a review of ${good.length} bytes`);
  const theirs = (route, env = {}) => ({ args: pepr.args, env: { ...pepr.env, ...env }, path: `/${route}/p` });
  const kubeconfigs = { PODLESS_KUBECONFIGS: JSON.stringify({ default: cluster.kubeconfig }) };
  const ours = (route, hook, entries = plain) => ({
    args: [listener, entries[route]],
    env: kubeconfigs,
    path: routePath(secret, route, hook),
  });

  await firstVerdict('Process start to first verdict', 6, {
    pepr: theirs('validate'),
    podless: ours('validate', 'check'),
  });
  await firstVerdict('The same, reading the cluster', 3, {
    pepr: theirs('validate', { READS: '1' }),
    podless: ours('validate', 'check', reading),
  });
  for (const [route, hook, verify] of [
    ['validate', 'check', denies],
    ['mutate', 'label', labels],
  ]) {
    const { pepr, podless, floor } = await warm(
      { pepr: theirs(route), podless: ours(route, hook), floor: emptyServer },
      verify,
    );
    for (const key of ['p50', 'p99']) {
      report(`Warm ${route} ${key}`, pepr[key] / podless[key], 'x faster', {
        atLeast: 2,
        detail: `${ms(podless[key])}, Pepr ${ms(pepr[key])}, empty server ${ms(floor[key])}`,
      });
    }
    const detail = `${podless.memory.toFixed(0)} MiB, Pepr ${pepr.memory.toFixed(0)} MiB`;
    report(`Memory after 6,000 ${route} reviews`, podless.memory / pepr.memory, "x Pepr's", { atMost: 0.5, detail });
  }
} finally {
  await cluster.stop();
}
