// Compares random hooks with their conditions, as the real API server evaluates them.
// PODLESS_SOUNDNESS_SEEDS=1-30 runs more seeds than the few here, and prints the totals.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { compareQuantities, isQuantity, parseQuantity } from 'podless/policies';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { mutateRequest } from '../../../lib/admission/mutate.ts';
import { PrefilterCompiler } from '../../../lib/admission/prefilter/index.ts';
import { groupHooks } from '../../../lib/admission/registration/groups.ts';
import { validateRequest } from '../../../lib/admission/validate.ts';
import { Deadline } from '../../../lib/core/deadline.ts';
import { jsonEqual, parseJson, printJson } from '../../../lib/core/json.ts';
import { Logger } from '../../../lib/core/log.ts';
import { matchRulesOf, ruleMatches } from '../../../lib/hooks/match-rules.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { useCluster } from '../../support/cluster.ts';
import { crd, createNamespace } from '../../support/objects.ts';
import { writeProject } from '../../support/project.ts';
import { oddTexts, patterns, randomFrom } from './random.ts';
import { helpers, randomHook, values } from './random-hooks.ts';
import { kinds } from './random-objects.ts';

const [first, last = first] = (process.env.PODLESS_SOUNDNESS_SEEDS ?? '1-6').split('-').map(Number);
const seeds = Array.from({ length: last - first + 1 }, (_, index) => first + index);
const unitsPerSeed = { validate: 90, mutate: 30 };
const requestsPerSeed = 60;
const configurationKinds = { validate: 'ValidatingWebhookConfiguration', mutate: 'MutatingWebhookConfiguration' };
const namespaces = ['default', 'other'];

const cluster = useCluster();
const totals = { pairs: 0, skipped: 0, needed: 0, conditions: 0, alwaysCalled: 0 };
/** The paths that the API server has called for the current request, each with the review that it sent. */
let calls = new Map();
/** Counts all that hooks do apart from their result. */
let effects = 0;
let server;

beforeAll(async () => {
  await cluster.client.create(crd('Widget'));
  await createNamespace(cluster.client, 'other');
  await vi.waitFor(() => cluster.client.list({ apiVersion: 'example.com/v1', kind: 'Widget' }), 60_000);
  server = createServer(cluster.certificate, async (incoming, response) => {
    const body = await text(incoming);
    calls.set(incoming.url.split('?')[0], body);
    const answer = { uid: /"uid":"(.*?)"/.exec(body)[1], allowed: true };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response: answer }));
  });
  server.keepAliveTimeout = 0;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  vi.spyOn(console, 'log').mockImplementation(() => void effects++);
});

afterAll(() => {
  server.close().closeAllConnections();
});

/** Hook files, in units that may share a webhook. Most hooks are alone in theirs. */
const randomUnits = (random, kind) =>
  Object.entries(unitsPerSeed).flatMap(([type, count]) =>
    Array.from({ length: count }, (_, unit) =>
      Array.from({ length: random.chance(0.15) ? 3 : 1 }, (_, index) => [
        `hooks/${type}-${unit}-${index}.js`,
        randomHook(random, kind, type),
      ]),
    ),
  );

async function compileWebhooks(units) {
  const sources = Object.fromEntries(units.flat());
  vi.stubEnv('PODLESS_SOUNDNESS', 'building');
  const files = { 'podless.yaml': { name: 'test', values }, 'helpers.js': helpers, ...sources };
  const project = await loadProject(writeProject(files));
  const { settings } = project;
  const compiler = await PrefilterCompiler.load(project);
  const webhooks = units.flatMap((unit) => {
    const hooks = project.hooks.filter(({ file }) => unit.some(([name]) => name === file));
    const all = hooks.map((hook) => ({ hook, matchRules: matchRulesOf(hook) }));
    return groupHooks(all, settings).map((group) => {
      const own = all
        .filter(({ hook }) => group.hooks.includes(hook))
        .map(({ hook, matchRules }) => ({
          hook,
          matchRules: matchRules.filter((rule) => group.matchRules.includes(rule)),
        }));
      const source = group.hooks.map(({ file }) => sources[file].split('\n').slice(2).join('\n')).join('\n');
      return { ...group, type: hooks[0].type, source, condition: compiler.conditionFor(own, settings) };
    });
  });
  vi.stubEnv('PODLESS_SOUNDNESS', 'running');
  return { settings, webhooks };
}

/** One more webhook, with no condition, shows the request as the others get it. */
async function register(seed, type, webhooks) {
  const resources = ['widgets', 'configmaps', 'deployments', 'pods', 'pods/status', 'pods/ephemeralcontainers'];
  const rule = { apiGroups: ['*'], apiVersions: ['*'], resources, operations: ['*'] };
  const entryOf = (id, rules, expression) => ({
    name: `w-${id}.soundness.example`,
    clientConfig: {
      url: `https://127.0.0.1:${server.address().port}/${seed}/${id}`,
      caBundle: btoa(cluster.certificate.cert),
    },
    rules,
    namespaceSelector: {
      matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values: namespaces }],
    },
    matchConditions: expression && [{ name: 'prefilter', expression }],
    // So that a condition which errors has the request refused.
    failurePolicy: 'Fail',
    sideEffects: 'None',
    timeoutSeconds: 30,
    admissionReviewVersions: ['v1'],
  });
  const entries = webhooks.flatMap(({ type: own, matchRules, condition }, id) =>
    own === type && condition !== undefined
      ? entryOf(
          id,
          matchRules.map((match) => match.rule),
          condition,
        )
      : [],
  );
  const configuration = { apiVersion: 'admissionregistration.k8s.io/v1', kind: configurationKinds[type] };
  const metadata = { name: 'soundness' };
  await cluster.client.delete(configuration, metadata);
  await cluster.client
    .create({ ...configuration, metadata, webhooks: [...entries, entryOf(type, [rule])] })
    .catch(({ message }) => {
      // The whole message repeats each refused expression several times.
      throw new Error(
        `a condition was refused: ${message.slice(0, 3000)}\n${[...new Set(message.match(/ERROR: .*/g)?.map((line) => line.replace(/\S+ \S+ /, '')))]}`,
      );
    });
}

/** Registers the webhooks, and waits until the API server calls them and not the last seed's. */
async function install(seed, webhooks) {
  for (const type of Object.keys(configurationKinds)) await register(seed, type, webhooks);
  const probe = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'probe', namespace: 'default' } };
  await vi.waitFor(async () => {
    calls = new Map();
    await cluster.client.with({ dryRun: true }).create(probe);
    expect([...calls.keys()]).toEqual(expect.arrayContaining([`/${seed}/mutate`, `/${seed}/validate`]));
  }, 60_000);
}

const named = (object, name, namespace) => ({ ...object, metadata: { ...object.metadata, name, namespace } });

/** Objects for updates and deletes to start from. Not every random object is valid. */
async function storeSome(seed, random, kind) {
  const stored = [];
  for (let index = 0; stored.length < 6; index++) {
    const object = named(kind.make(random), `old-${seed}-${index}`, random.pick(namespaces));
    stored.push(
      ...(await cluster.client.create(object).then(
        (created) => [created],
        () => [],
      )),
    );
  }
  return stored;
}

/** A Pod can change in few ways, and is also reviewed as a workload's template. */
function podRequests(client, fresh, old) {
  const { labels, annotations } = fresh.metadata;
  const relabelled = { ...old, metadata: { ...old.metadata, labels, annotations } };
  const debuggers = fresh.spec.containers?.map(({ resources: _none, ...rest }) => ({
    ...rest,
    name: `debug-${rest.name}`,
  }));
  const template = { metadata: { annotations, labels: { ...labels, owner: 'x' } }, spec: fresh.spec };
  const spec = { selector: { matchLabels: { owner: 'x' } }, template };
  const workload = () =>
    client.create({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: named({}, 'web', fresh.metadata.namespace).metadata,
      spec,
    });
  return [
    workload,
    workload,
    () => client.replace(relabelled),
    () => client.replace(relabelled, 'status'),
    () => client.replace({ ...old, spec: { ...old.spec, ephemeralContainers: debuggers } }, 'ephemeralcontainers'),
  ];
}

function randomRequest(random, kind, stored) {
  const client = cluster.client.with({ dryRun: true });
  const fresh = named(kind.make(random), random.pick(['a', 'web', 'a-b']), random.pick(namespaces));
  const old = random.pick(stored);
  if (random.chance(0.5)) return client.create(fresh);
  if (random.chance(0.1)) return client.delete({ apiVersion: old.apiVersion, kind: old.kind }, old.metadata);
  if (fresh.kind === 'Pod') return random.pick(podRequests(client, fresh, old))();
  return client.replace({
    ...fresh,
    metadata: { ...old.metadata, ...fresh.metadata, name: old.metadata.name, namespace: old.metadata.namespace },
  });
}

/** Whether the function would return a finding or a patch, print something, or call the cluster. */
async function doesAnything({ type, hooks }, request, settings) {
  const before = effects;
  const log = new Logger({ record: () => void effects++, metrics() {} });
  const backend = () => ({ get: async () => void effects++ });
  const review = { request, environment: { settings, log, backend }, deadline: new Deadline() };
  if (type === 'validate') return (await validateRequest(hooks, review)).length > 0 || effects > before;
  const { object, findings } = await mutateRequest(hooks, review);
  return (
    findings.length > 0 ||
    effects > before ||
    !jsonEqual(parseJson(printJson(object)), request.object ?? request.oldObject)
  );
}

function describeRequest({ operation, subResource, object, oldObject }) {
  const brief = (one) => one && { ...one, metadata: { ...one.metadata, managedFields: undefined } };
  return printJson({ operation, subResource, object: brief(object), oldObject: brief(oldObject) }).slice(0, 2500);
}

/** Compares each webhook's hooks with what its condition decided for the last request. Returns the wrong skips. */
async function compare(seed, webhooks, settings) {
  const wrong = [];
  for (const [id, webhook] of webhooks.entries()) {
    // A request that is invalid reaches the mutating webhooks only.
    const review = calls.get(`/${seed}/${webhook.type}`);
    const request = review && webhook.condition !== undefined && parseJson(review).request;
    if (!request || !webhook.matchRules.some((match) => ruleMatches(match, request))) continue;
    const [skipped, needed] = [!calls.has(`/${seed}/${id}`), await doesAnything(webhook, request, settings)];
    totals.pairs++;
    totals.skipped += Number(skipped);
    totals.needed += Number(needed);
    if (skipped && needed)
      wrong.push([id, `${webhook.source}\n  when: ${webhook.condition}\n  skipped: ${describeRequest(request)}`]);
  }
  return wrong;
}

test.for(seeds)(
  'seed %i: no condition errors, or skips a call that does anything',
  { timeout: 600_000 },
  async (seed) => {
    const random = randomFrom(seed);
    const kind = kinds[seed % kinds.length];
    const { settings, webhooks } = await compileWebhooks(randomUnits(random, kind));
    totals.conditions += webhooks.length;
    totals.alwaysCalled += webhooks.filter(({ condition }) => condition === undefined).length;
    await install(seed, []);
    const stored = await storeSome(seed, random, kind);
    await install(`${seed}-live`, webhooks);

    const faults = new Map();
    for (let count = 0; count < requestsPerSeed; count++) {
      calls = new Map();
      const refusal = await randomRequest(random, kind, stored).then(
        () => undefined,
        (error) => error,
      );
      // 400 and 422 are the server's own refusals of an invalid object.
      if (refusal && ![400, 422].includes(refusal.code))
        faults.set(refusal.message.replace(/^.*?forbidden: /, ''), refusal.message);
      else for (const [id, fault] of await compare(`${seed}-live`, webhooks, settings)) faults.set(id, fault);
    }
    expect([...faults.values()].join('\n\n')).toBe('');
  },
);

test('enough calls were skipped, and enough were needed, for that to prove something', () => {
  if (process.env.PODLESS_SOUNDNESS_SEEDS) process.stdout.write(`${JSON.stringify(totals)}\n`);
  expect(totals.pairs).toBeGreaterThan(2000 * seeds.length);
  expect(totals.skipped / totals.pairs).toBeGreaterThan(0.3);
  expect(totals.needed / totals.pairs).toBeGreaterThan(0.15);
});

/** The wrong skips of hooks with these bodies, each `[type, code]`, over Widgets with these specs. */
async function wrongSkips(name, bodies, specs) {
  const fileOf = ([type, body], index) => [
    `hooks/case-${index}.js`,
    `import { deny, ${type} } from 'podless'; import { compareQuantities, isQuantity, parseQuantity } from 'podless/policies';\n\nexport default ${type}(${kinds[0].kind}, ({ object: { spec }, request }) => { ${body} });`,
  ];
  const { settings, webhooks } = await compileWebhooks(bodies.map((body, index) => [fileOf(body, index)]));
  await install(name, webhooks);
  const [wrong, pairsBefore] = [[], totals.pairs];
  for (const spec of specs) {
    calls = new Map();
    await cluster.client
      .with({ dryRun: true })
      .create(named({ apiVersion: 'example.com/v1', kind: 'Widget', spec }, 'a', 'default'));
    expect(calls.has(`/${name}/validate`)).toBe(true);
    wrong.push(...(await compare(name, webhooks, settings)));
  }
  expect(totals.pairs - pairsBefore).toBeGreaterThanOrEqual(specs.length);
  return [...new Map(wrong).values()].join('\n\n');
}

// Random hooks seldom meet the one text on which an operation differs, so these are all tried.
test('no operation on text is worked out differently from JavaScript', async () => {
  const operations = [
    ...[
      'length',
      'toLowerCase()',
      'toUpperCase()',
      'trim()',
      'slice(1)',
      'slice(-1)',
      'substring(2, 1)',
      'at(0)',
      'at(-1)',
    ],
    ...[
      "indexOf('a')",
      "lastIndexOf('a')",
      "split(':').length",
      "replace('a', 'b')",
      "replace(/^./, '')",
      'match(/^(.)(.*)$/)?.[2]',
    ],
  ].map((method) => `s.${method}`);
  const expressions = [
    ...operations,
    ...['s[1]', "s < 'b'", 'Number(s) > 0', 'isNaN(s)', 'parseInt(s) > 0', 'parseFloat(s) > 1', 's == 1', '!s'],
    ...patterns.map((pattern) => `${pattern}.test(s)`),
  ];
  // Each hook denies if its expression has the value that JavaScript gives it, which is always.
  const bodies = expressions.map((code, index) => [
    'validate',
    `const { s } = spec; if ((${code}) === spec.r${index}) return deny('no');`,
  ]);
  const resultOf = (code, s) => {
    const result = new Function('s', `return ${code}`)(s);
    // Half of a surrogate pair cannot be sent.
    return result?.isWellFormed?.() === false ? undefined : result;
  };
  const specs = ['a', 'Ab', '10', ...oddTexts].map((s) => ({
    s,
    ...Object.fromEntries(expressions.map((code, index) => [`r${index}`, resultOf(code, s)])),
  }));
  expect(await wrongSkips('texts', bodies, specs)).toBe('');
});

test('no quantity is read differently from the helpers themselves', async () => {
  const helpers = { compareQuantities, isQuantity, parseQuantity };
  const bounds = ['1', '700m', '1.1k', '1536Mi', '9007199254740993', '8Ei', '1n'];
  const expressions = [
    ...['isQuantity(s)', 'parseQuantity(s)', 'compareQuantities(s, 0.5)'],
    ...bounds.map((bound) => `compareQuantities('${bound}', s)`),
  ];
  const bodies = expressions.map((code, index) => [
    'validate',
    `const { s } = spec; if (${code} === spec.r${index}) return deny('no');`,
  ]);
  const resultOf = (code, s) =>
    isQuantity(s) && new Function('s', ...Object.keys(helpers), `return ${code}`)(s, ...Object.values(helpers));
  const quantities = [
    ...bounds,
    ...[
      '0',
      '007',
      '0.7',
      '1100',
      '1.5Gi',
      '0.1Ki',
      '123456.654321Ti',
      '999999999999999T',
      '0.000001m',
      '999999999999Mi',
    ],
    ...['9Ei', '10E', '0.5n', '3u', '-1', '1e3', '1e9999', '1.', ' 1', '1GB', '', 2, -2, 0.5, null, undefined, ['1']],
  ];
  const specs = quantities.map((s) => {
    const results = expressions.map((code, index) => [`r${index}`, resultOf(code, s)]);
    // A whole number beyond 2^53 would reach the hook as a bigint.
    return { s, ...Object.fromEntries(results.filter(([, result]) => !(Math.abs(result) > 2 ** 53))) };
  });
  expect(await wrongSkips('quantities', bodies, specs)).toBe('');
});

test('the cases that once went wrong', async () => {
  const bodies = [
    ['mutate', 'spec.names = spec.names.toSorted();'],
    ['mutate', 'if (spec.a) return request.object;'],
    ['validate', "if (spec.a.split(':').sort().join(':') !== spec.a) return deny('no');"],
    ['validate', "if (spec.names.toSorted().find((s) => s) !== spec.names[0]) return deny('no');"],
    ['validate', "if (Object.keys(spec.map)[0] === 'b') return deny('no');"],
    ['validate', "if (spec.map['a.b'] === 'b') return deny('no');"],
    ['validate', "if (spec.none.filter(() => spec.names.on).length > 1) return deny('no');"],
    ['validate', "if (/\\B/.test(spec.b)) return deny('no');"],
  ];
  const spec = { a: 'b:a', b: 'a😀a', names: ['b', 'a'], none: [], map: { a: 'a' } };
  expect(await wrongSkips('cases', bodies, [spec])).toBe('');
});
