// A compliant Pod's creation under the restricted Pod Security Standard. Only one contender is installed at a time.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { build } from 'esbuild';
import { PrefilterCompiler } from '../../lib/admission/prefilter/index.ts';
import { Deadline } from '../../lib/core/deadline.ts';
import { poll } from '../../lib/core/poll.ts';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { matchRulesOf } from '../../lib/hooks/match-rules.ts';
import { ValidatingWebhookConfiguration } from '../../lib/kube/kinds.ts';
import { loadProject } from '../../lib/project/load.ts';
import { loadObjects } from '../../lib/testing/index.ts';
import { pod } from '../admission/prefilter/corpus/cases.ts';
import { createNamespace } from '../support/objects.ts';
import { dataFolder, root, scratchFolder, writeProject } from '../support/project.ts';
import { admissionReview } from '../support/review.ts';
import { deployStack } from '../support/stack.ts';
import { median, ms, report, sideBySide, timed } from './measure.ts';
import { preparePepr } from './webhooks/pepr.ts';
import { certificate, startServer } from './webhooks/servers.ts';

const rounds = Number(process.env.PODLESS_BENCH_ROUNDS ?? 5);
const writes = Number(process.env.PODLESS_BENCH_WRITES ?? 300);
const apiVersion = 'admissionregistration.k8s.io/v1';
const violating = { ...pod, spec: { ...pod.spec, hostPID: true } };

/** The corpus four times over, so that no hook is a trivial one. */
async function compileTime() {
  const corpus = join(root, 'test/admission/prefilter/corpus');
  const directory = writeProject({ 'podless.yaml': readFileSync(join(corpus, 'podless.yaml'), 'utf8') });
  cpSync(join(corpus, 'lib'), join(directory, 'lib'), { recursive: true });
  mkdirSync(join(directory, 'hooks'), { recursive: true });
  for (const file of readdirSync(join(corpus, 'hooks'))) {
    const source = readFileSync(join(corpus, 'hooks', file), 'utf8');
    for (const copy of [1, 2, 3, 4]) {
      writeFileSync(
        join(directory, 'hooks', `${copy}-${file}`),
        source.replace(/export const (\w+)/g, `export const $1${copy}`),
      );
    }
  }
  const project = await loadProject(directory);
  const found = project.found.slice(-200);
  const time = await timed(async () => {
    const compiler = await PrefilterCompiler.load({ ...project, found });
    for (const { hook } of found) compiler.conditionFor([{ hook, matchRules: matchRulesOf(hook) }], project.settings);
  });
  report(`Compiling ${found.length} hooks`, time, ' ms', { atMost: 1000 });
}

await compileTime();
const cluster = await startCluster();
const { client } = cluster;
const dryRun = client.with({ dryRun: true });
const cleanUps = [];

/** The configuration that `reconcile` registers. The functions stay up, and `lines` is what they print. */
async function podless(name, prefilter) {
  const project = writeProject({
    'podless.yaml': { name },
    'hooks/pss.ts': `import { podSecurity } from 'podless/policies';
      export const pss = podSecurity({ level: 'restricted'${prefilter ? '' : ', prefilter: false'} });`,
  });
  const stack = await deployStack(project, cluster, ['validate', 'reconcile']);
  cleanUps.push(() => stack.stop());
  await stack.invoke('reconcile');
  const { metadata, ...live } = await client.get(ValidatingWebhookConfiguration, { name: `podless-${name}` });
  await client.delete(ValidatingWebhookConfiguration, metadata);
  return { configuration: { ...live, metadata: { name: metadata.name } }, lines: stack.lines };
}

/** The same configuration, behind a relay that holds each packet for half the round trip. */
async function distant(configuration, roundTripMs) {
  const { port } = new URL(configuration.webhooks[0].clientConfig.url);
  const relay = createServer({ noDelay: true }, (near) => {
    const far = connect({ host: '127.0.0.1', port: Number(port), noDelay: true });
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      from.on('data', (data) => setTimeout(() => to.write(data), roundTripMs / 2));
      from.on('error', () => {}).on('close', () => to.destroy());
    }
  });
  await once(relay.listen(0, '127.0.0.1').unref(), 'listening');
  return JSON.parse(JSON.stringify(configuration).replaceAll(`:${port}/`, `:${relay.address().port}/`));
}

/** Pepr runs the very same control functions, all in one binding, which is its quickest form. */
async function pepr() {
  const rules = join(scratchFolder(), 'rules.cjs');
  const contents = `import { baseline } from './baseline.ts'; import { restricted } from './restricted.ts';
    const controls = Object.values({ ...baseline, ...restricted });
    export const findings = (pod) => controls.flatMap((control) => control(pod, 34));`;
  await build({
    stdin: { contents, resolveDir: join(root, 'lib/policies') },
    bundle: true,
    platform: 'node',
    outfile: rules,
    logLevel: 'error',
  });
  const { args, env, version } = await preparePepr(cluster);
  const path = '/validate/p';
  const server = await startServer({ args, env: { ...env, RULES: rules }, path }, JSON.stringify(admissionReview(pod)));
  cleanUps.push(server.stop);
  const webhook = {
    name: 'bench.pepr.dev',
    clientConfig: { url: `https://127.0.0.1:${server.port}${path}`, caBundle: btoa(certificate.cert) },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['pods'], operations: ['CREATE', 'UPDATE'] }],
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
  };
  return {
    version,
    configuration: {
      apiVersion,
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'pepr' },
      webhooks: [webhook],
    },
  };
}

const kyvernoPolicies = () =>
  loadObjects(join(dataFolder, 'kyverno/cel')).flatMap(
    ({ metadata: { name }, spec: { matchConstraints, variables, validations } }) => [
      {
        apiVersion,
        kind: 'ValidatingAdmissionPolicy',
        metadata: { name },
        spec: { matchConstraints, variables, validations },
      },
      {
        apiVersion,
        kind: 'ValidatingAdmissionPolicyBinding',
        metadata: { name },
        spec: { policyName: name, validationActions: ['Deny'] },
      },
    ],
  );

async function untilRefused(wanted) {
  const isRefused = () =>
    dryRun.create(violating).then(
      () => false,
      ({ message }) => /hostPID|host namespaces/.test(message) || undefined,
    );
  assert.ok(await poll(new Deadline(30_000), async () => (await isRefused()) === wanted || undefined));
}

/** The median of `writes` dry-run creations, after as many to warm up. `lines` must not grow meanwhile. */
const under =
  (objects, lines = []) =>
  async () => {
    for (const object of objects) await client.create(object);
    // The API server reloads its policies once a second, and one of them in force does not mean that all are.
    await sleep(1500);
    await untilRefused(objects.length > 0);
    for (let count = 0; count < writes; count++) await dryRun.create(pod);
    const printed = lines.length;
    const times = [];
    for (let count = 0; count < writes; count++) times.push(await timed(() => dryRun.create(pod)));
    assert.equal(lines.length, printed, 'the function was called for a compliant Pod');
    for (const object of objects) await client.delete(object, object.metadata);
    await untilRefused(false);
    return median(times);
  };

try {
  await createNamespace(client, pod.metadata.namespace);
  const filtered = await podless('filtered', true);
  const unfiltered = await podless('unfiltered', false);
  const peer = await pepr();
  const policies = dataFolder ? kyvernoPolicies() : [];
  const { none, ours, kyverno, theirs, far } = await sideBySide(rounds, {
    none: under([]),
    ours: under([filtered.configuration], filtered.lines),
    ...(dataFolder && { kyverno: under(policies) }),
    theirs: under([peer.configuration]),
    far: under([await distant(unfiltered.configuration, 20)]),
  });
  console.log(`A Pod of ${JSON.stringify(pod).length} bytes; the median of ${rounds} rounds of ${writes} dry runs`);
  report('Against no policy', ours / none, 'x', { atMost: 1.35, detail: `${ms(ours)}, none ${ms(none)}` });
  if (kyverno) {
    report(
      `Against Kyverno's ${policies.length / 2} policies, as ValidatingAdmissionPolicies`,
      kyverno / ours,
      'x faster',
      { atLeast: 3, detail: ms(kyverno) },
    );
  } else console.log("Kyverno's policies: skipped, as PODLESS_DATA is not set");
  report(`Added time, against Pepr ${peer.version} on loopback`, (ours - none) / (theirs - none), "x Pepr's", {
    atMost: 0.5,
    detail: `${ms(ours - none)}, Pepr ${ms(theirs - none)}`,
  });
  report('Against prefilter: false, 20 ms away', far / ours, 'x faster', { atLeast: 10, detail: ms(far) });
} finally {
  await Promise.all(cleanUps.map((cleanUp) => cleanUp()));
  await cluster.stop();
}
