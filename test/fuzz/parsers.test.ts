/** Any input gives a value, or an error that was written for a person. */
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { conflictRules } from '../../lib/apply/load/field-rules.ts';
import { readDeploymentFile } from '../../lib/apply/load/kluctl/deployment-file.ts';
import { parseRoles } from '../../lib/aws/auth/access-entries.ts';
import { conversionWebhook } from '../../lib/conversion/webhook.ts';
import { Deadline } from '../../lib/core/deadline.ts';
import { durationMs } from '../../lib/core/duration.ts';
import { InputError } from '../../lib/core/errors.ts';
import { cloneJson, isRecord, printJson } from '../../lib/core/json.ts';
import { silentLog } from '../../lib/core/log.ts';
import { loadSettings, resolveSettings } from '../../lib/core/settings/load.ts';
import { decodeText } from '../../lib/core/text-file.ts';
import { printYaml } from '../../lib/core/yaml/index.ts';
import { timetableOf } from '../../lib/hooks/cron.ts';
import { parseKubeconfig } from '../../lib/kube/connection.ts';
import { parseObjects } from '../../lib/kube/object-files.ts';
import { canonicalQuantity } from '../../lib/kube/quantity.ts';
import { printSelector } from '../../lib/kube/selectors.ts';
import { readService } from '../../lib/project/service-file.ts';
import { parseConfig } from '../../lib/shell/config/config.ts';
import { timingOf } from '../../lib/shell/config/crontab.ts';
import { readMetrics } from '../../lib/shell/run/metrics.ts';
import { readOperations } from '../../lib/shell/run/operations.ts';
import { jsonValues, patched, readAdmission, readConversion } from '../../lib/shell/run/output-files.ts';
import { checkObjects } from '../../lib/simulator/check.ts';
import { jsonRecord, jsonValue } from '../support/json.ts';
import { configMap, crd, deployment, pod } from '../support/objects.ts';
import { scratchFolder, writeFiles } from '../support/project.ts';

const textOf = (...units) => fc.string({ unit: fc.constantFrom(...units), maxLength: 12 });

const pathsIn = (value) =>
  typeof value === 'object' && value !== null
    ? Object.keys(value).flatMap((key) => [[key], ...pathsIn(value[key]).map((path) => [key, ...path])])
    : [];

const oddValue = fc.oneof(jsonValue, fc.constantFrom(undefined, null, { toString: 1 }, [null]));

/** A sound value with one part replaced or removed, which gets further into a parser than noise does. */
const damaged = (...sound) =>
  fc
    .tuple(fc.constantFrom(...sound.flatMap((value) => pathsIn(value).map((path) => ({ value, path })))), oddValue)
    .map(([{ value, path }, odd]) => {
      const copy = cloneJson(value);
      path.slice(0, -1).reduce((part, key) => part[key], copy)[path.at(-1)] = odd;
      return copy;
    });

/** The same as text, at times with a slip of the keyboard instead. */
function damagedText(print, ...sound) {
  const slip = fc.tuple(
    fc.constantFrom(...sound.map((value) => print(value))),
    fc.nat(),
    textOf(...':-{}[]"#&*!\n \\'),
  );
  return fc.oneof(
    damaged(...sound).map((value) => print(value)),
    slip.map(([text, at, typed]) => text.slice(0, at % text.length) + typed + text.slice((at % text.length) + 1)),
  );
}

/** `refusal` is the class of every error, so a TypeError or the like fails. The inputs must give both outcomes. */
async function fuzz(inputs, parse, refusal = InputError) {
  const outcomes = new Set();
  const attempt = async (input) => {
    try {
      await parse(input);
      outcomes.add('read');
    } catch (error) {
      if (error.constructor !== refusal && !(error instanceof InputError)) throw error;
      expect(error.message).not.toMatch(/^Cannot (read|convert)|\[object Object\]|^$/);
      outcomes.add('refused');
    }
  };
  await fc.assert(fc.asyncProperty(inputs, attempt), { numRuns: 3 * fc.readConfigureGlobal().numRuns });
  expect([...outcomes].sort()).toEqual(['read', 'refused']);
}

const folder = scratchFolder();
const { settings } = resolveSettings({ name: 'test' }, folder);

test('podless.yaml', async () => {
  const sound = {
    name: 'shop',
    revision: '1.4.0',
    values: { registry: 'a' },
    admission: {
      modes: { a: 'warn' },
      exempt: ['a', 'kube-system', 'kube-node-lease'],
      exceptions: [{ hook: 'a', namespace: 'a', reason: 'a', until: '2027-06-30' }],
    },
    apply: { prune: true, onError: 'fail' },
    shell: { reads: [{ apiVersion: 'v1', kind: 'Namespace' }] },
    clusters: { prod: { eks: { name: 'a', region: 'eu-west-1' }, values: { a: 1 } }, lab: { kubeconfigPrefix: '/a' } },
  };
  await fuzz(damagedText(printYaml, sound), (text) => loadSettings(writeFiles(folder, { 'podless.yaml': text })));
});

test('serverless.yml', async () => {
  const validate = { handler: 'podless/functions/validate', environment: { A: 1 }, events: [{ httpApi: '*' }] };
  await fuzz(damagedText(printYaml, { provider: { environment: { B: 'b' } }, functions: { validate } }), (text) => {
    const service = readService(writeFiles(folder, { 'serverless.yml': text }));
    for (const name of service.functions) expect(Object.values(service.env(name)).some(isRecord)).toBe(false);
  });
});

test('deployment.yaml', async () => {
  const sound = {
    deployments: [{ path: 'a', tags: ['a'] }, { barrier: true }, { deleteObjects: [{ kind: 'Pod', name: 'a' }] }],
    commonLabels: { a: 'b' },
    conflictResolution: [{ fieldPath: 'spec', action: 'ignore' }],
  };
  await fuzz(damagedText(printYaml, sound), (text) =>
    readDeploymentFile(writeFiles(folder, { 'deployment.yaml': text }), folder),
  );
});

test('a kubeconfig', async () => {
  const sound = {
    clusters: [{ name: 'a', cluster: { server: 'https://127.0.0.1' } }],
    users: [{ name: 'a', user: { token: 'a' } }],
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
  };
  await fuzz(damagedText(printYaml, sound), (text) => parseKubeconfig(text, 'config'));
});

test('objects, through all that check does to them', async () => {
  const container = {
    ports: [{ containerPort: 80 }],
    env: [{ name: 'A', valueFrom: { fieldRef: { fieldPath: 'a' } } }],
    resources: { limits: { cpu: 1 } },
  };
  const other = (apiVersion, kind, fields) => ({ apiVersion, kind, metadata: { name: 'a' }, ...fields });
  const gadgets = crd('Gadget');
  const spec = { type: 'object', properties: { sizes: { type: 'array', items: { type: 'integer' }, default: [] } } };
  gadgets.spec.versions[0].schema.openAPIV3Schema = { type: 'object', properties: { spec } };
  const texts = damagedText(
    printYaml,
    pod('a', 'a', container, { labels: { a: 'b' } }),
    deployment('a'),
    other('v1', 'Secret', { stringData: { a: 'b' } }),
    other('v1', 'Service', { spec: { ports: [{ port: 80 }] } }),
    { apiVersion: 'v1', kind: 'List', items: [gadgets, other('example.com/v1', 'Gadget', { spec: { sizes: [1] } })] },
  );
  const check = { context: [], settings, namespace: 'default', userInfo: {}, log: silentLog };
  await fuzz(texts, (text) => checkObjects({ hooks: [], crds: [] }, { ...check, objects: parseObjects(text, 'a') }));
});

test('a ConversionReview', async () => {
  const request = { uid: 'a', desiredAPIVersion: 'v1', objects: [configMap('a')] };
  const call = { rest: 'widgets.example.com', environment: { settings, log: silentLog }, deadline: new Deadline() };
  await fuzz(damaged({ apiVersion: 'apiextensions.k8s.io/v1', request }), (body) =>
    conversionWebhook([])({ ...call, body }),
  );
});

test('bytes', () => fuzz(fc.uint8Array({ maxLength: 6 }), (bytes) => decodeText(bytes, 'a')));

test('--roles', () => fuzz(textOf('audit=arn:aws:iam::123456789012:role/a', ',', '=', ' '), parseRoles));

test('a duration', async () => {
  const durations = fc.oneof(textOf(...'019.smhd- e', '5m', 'ms'), fc.double());
  await fuzz(durations, (given) => expect(durationMs(given)).toBeGreaterThanOrEqual(1), Error);
});

test('a crontab that is accepted has a timetable that moves forward', async () => {
  const term = fc.oneof(
    { weight: 8, arbitrary: fc.constantFrom('*', '?', '1', '2', '*/5', '1-3', '2/3') },
    { weight: 1, arbitrary: textOf(...'*/-,0319L#', 'JAN', 'sun') },
  );
  const crontabs = fc.oneof(
    fc.array(term, { minLength: 5, maxLength: 6 }).map((terms) => terms.join(' ')),
    textOf('@every ', '@daily', 'TZ=', 'Europe/Oslo ', '1s', ' ', '*'),
  );
  const now = Date.UTC(2027, 0, 1);
  const nextOf = ({ timeZone, ...timing }) => timetableOf({ ...timing, options: { timeZone } }).next(now);
  await fuzz(crontabs, (crontab) => expect(nextOf(timingOf(crontab))).toBeGreaterThan(now), Error);
});

test('a selector is refused, or prints as just its own requirements', async () => {
  const labels = fc.dictionary(textOf('a', '/', '.'), textOf('a', 'b', '-', ...',=!( '), { minKeys: 1, maxKeys: 2 });
  const roundTrip = (given) =>
    expect(
      printSelector(given)
        .split(',')
        .map((pair) => pair.split('=')),
    ).toEqual(Object.entries(given));
  await fuzz(labels, roundTrip, Error);
});

test('a field path', async () => {
  const paths = textOf('spec', 'containers', '.', '..', '[0]', '[*]', '[?(@.name=="main")]', ..."$[]()?@'~^");
  const entry = { fieldPathRegex: [], manager: [], action: 'ignore' };
  await fuzz(paths, (path) => conflictRules(pod('a'), [{ ...entry, fieldPath: [path] }], () => false), Error);
});

test('a quantity in its canonical form stays in it', async () => {
  await fc.assert(
    fc.property(textOf(...'00159.+-emkMG', 'Ki', 'Gi'), (written) => {
      const canonical = canonicalQuantity(written);
      expect(canonicalQuantity(canonical)).toBe(canonical);
    }),
    { numRuns: 3000 },
  );
});

test('a JSON stream gives back the values that were joined', async () => {
  await fc.assert(
    fc.property(fc.array(jsonRecord), fc.constantFrom('', ' ', '\r\n'), (values, gap) => {
      expect([...jsonValues(values.map((value) => printJson(value)).join(gap))]).toEqual(values);
    }),
  );
});

test('any other JSON stream', () => fuzz(textOf(...'{}[]"\\:, 1', '{}'), (text) => [...jsonValues(text)], Error));

test("a shell hook's configuration", async () => {
  const sound = {
    configVersion: 'v1',
    schedule: [{ crontab: '* * * * *' }],
    kubernetes: [{ kind: 'Pod', labelSelector: { matchExpressions: [{ key: 'a', operator: 'In', values: ['b'] }] } }],
    settings: { executionMinInterval: '3s', executionBurst: 1 },
  };
  await fuzz(damagedText(printYaml, sound), (text) => parseConfig(text, 'hook'));
});

test.each([printJson, printYaml])("a shell hook's operations (%#)", async (print) => {
  const target = { kind: 'Pod', name: 'a' };
  const texts = damagedText(
    print,
    { operation: 'Create', object: configMap('a') },
    { operation: 'MergePatch', ...target, mergePatch: '{ a: 1 }' },
    { operation: 'JSONPatch', ...target, jsonPatch: [{ op: 'remove', path: '/a' }] },
  );
  await fuzz(texts, readOperations, Error);
});

test("a shell hook's metrics and responses", async () => {
  const metric = { name: 'a', action: 'observe', value: 1, buckets: [1], labels: { a: 'b' } };
  await fuzz(damagedText(printJson, metric), (text) => readMetrics(text, silentLog), Error);
  await fuzz(damagedText(printJson, { allowed: true, message: 'a', warnings: ['a'] }), readAdmission, Error);
  await fuzz(damagedText(printJson, { failedMessage: '', convertedObjects: [pod('a')] }), readConversion, Error);
});

test("a shell hook's patch", async () => {
  const sound = [
    { op: 'add', path: '/metadata/labels', value: { a: 'b' } },
    { op: 'remove', path: '/spec/containers/0/name' },
  ];
  await fuzz(damagedText(printJson, sound), (text) => patched(pod('a'), Buffer.from(text).toString('base64')), Error);
});
