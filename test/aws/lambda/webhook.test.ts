import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { buildFunctions } from '../../../lib/build/functions.ts';
import { parseJson } from '../../../lib/core/json.ts';
import { FunctionProcess } from '../../../lib/dev/local/function-process.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { jsonValue } from '../../support/json.ts';
import { configMap } from '../../support/objects.ts';
import { scratchFolder, writeProject } from '../../support/project.ts';
import { admissionReview, httpEvent, routePath } from '../../support/review.ts';

const [secret, previous] = ['current-secret-of-24-chars', 'previous-secret-of-24-chars'];
const imports =
  "import { convert, deny, mutate, validate } from 'podless'; import { ConfigMap } from 'podless/kinds';\n";
const lines = [];
const processes = [];
let built;
let functions;

const launch = (name, env = { PODLESS_SECRETS: `${secret},${previous}` }) => {
  const { folder } = built.find((each) => each.name === name);
  processes.push(new FunctionProcess({ folder, env, timeoutMs: 30_000, onLine: (line) => lines.push(line) }));
  return processes.at(-1);
};

beforeAll(async () => {
  const project = await loadProject(
    writeProject({
      'podless.yaml': { name: 'test', clusters: { default: {}, prod: { values: { word: 'prod' } } } },
      'hooks/v.ts': `${imports}
        export const never = validate(ConfigMap, ({ values, cluster }) => deny('ONLY_IN_VALIDATE ' + values.word + ' ' + cluster.name));
        export const returnsFalse = validate(ConfigMap, () => false);
        export const sorts = validate(ConfigMap, ({ object }) => { object.data = {}; });
        export const reads = validate(ConfigMap, ({ object }) => deny('saw ' + object.data.a));
        export const loops = validate(ConfigMap, { timeoutSeconds: 1 }, () => { for (;;); });
        export const backtracks = validate(ConfigMap, { timeoutSeconds: 1 }, () => { if (/(a+)+$/.test('a'.repeat(99) + 'b')) return deny('x'); });
        export const forgets = validate(ConfigMap, () => { new Promise((_, reject) => setTimeout(reject, 20, new Error('late'))); });
        export const throwsLater = validate(ConfigMap, () => { setTimeout(() => { throw new Error('late'); }, 20); });
        export const waits = validate(ConfigMap, () => new Promise((resolve) => setTimeout(resolve, 200)));
        export const unreachable = validate(ConfigMap, { reads: [ConfigMap] }, async ({ kube }) => { await kube.list(ConfigMap); });`,
      'hooks/m.ts': `${imports}
        export const label = mutate(ConfigMap, ({ object }) => { object.metadata.labels = { a: 'ONLY_IN_MUTATE' }; return object; });
        export const halfway = mutate(ConfigMap, { failurePolicy: 'Ignore' }, ({ object }) => { object.data.x = 'y'; throw 'plain text'; });
        export const trial = mutate(ConfigMap, { mode: 'warn' }, ({ object }) => { object.data.x = 'y'; });`,
      'hooks/c.ts': `${imports}
        export const up = convert({ apiVersion: 'a.io/v1', kind: 'A' }, { apiVersion: 'a.io/v2', kind: 'A' }, { up: (a) => a.spec.ok });`,
    }),
  );
  const names = ['validate', 'mutate', 'convert'];
  built = await buildFunctions(project, {
    functions: names,
    clusters: project.clusters,
    outDirectory: scratchFolder(),
    platform: 'lambda',
  });
  functions = Object.fromEntries(names.map((name) => [name, launch(name)]));
});
afterAll(() => Promise.all(processes.map((each) => each.kill())));

async function call(route, rest, body, more = {}) {
  const { statusCode, body: text } = await functions[route].invoke(
    httpEvent(routePath(secret, route, rest), body, more),
  );
  return { statusCode, ...parseJson(text) };
}

const review = (request) => admissionReview(configMap('c', 'shop', { a: 'original' }), request);

test("a bundle holds only its own hooks' files, and its entry no cluster client", () => {
  const text = (name) => {
    const { folder } = built.find((each) => each.name === name);
    return readdirSync(folder)
      .map((file) => readFileSync(join(folder, file), 'utf8'))
      .join();
  };
  expect(built.map(({ name }) => text(name).match(/ONLY_IN_[A-Z]+/g))).toEqual([
    ['ONLY_IN_VALIDATE'],
    ['ONLY_IN_MUTATE'],
    null,
  ]);
  expect(readFileSync(join(built[0].folder, 'index.mjs'), 'utf8')).not.toContain('current-context');
  // With the generated API classes and their HTTP client, it would be five times the size.
  expect(text('validate')).toContain('current-context');
  expect(text('validate')).not.toMatch(/UND_ERR_|CoreV1ApiRequestFactory/);
});

describe('the token', () => {
  test.each([
    ['none', '/validate/default'],
    ['a wrong one', routePath('x'.repeat(24), 'validate')],
    ["another route's", routePath(secret, 'mutate').replace('mutate', 'validate')],
    ["another cluster's", routePath(secret, 'validate', '', 'prod').replace('prod', 'default')],
    ["an unknown cluster's", routePath(secret, 'validate', '', 'other')],
    ["another webhook's", `${routePath(secret, 'validate', 'sorts')},never`],
    ["a webhook's, without its hooks,", routePath(secret, 'validate', 'sorts').replace('/sorts', '')],
    [
      "a webhook's, with a pause mark inside a name,",
      routePath(secret, 'validate', 'sorts').replace('/sorts', '/so~rts'),
    ],
    ["a webhook's, with two pause marks,", routePath(secret, 'validate', 'sorts').replace('/sorts', '/~~sorts')],
    ["the canary's", routePath(secret, 'validate', '-canary-').replace('-canary-', 'never')],
    ['one before a malformed escape', `${routePath(secret, 'validate', 'sorts')}%`],
  ])('%s is refused before the body is read', async (_name, path) => {
    const { statusCode, body } = await functions.validate.invoke(httpEvent(path, '{not json'));
    expect([statusCode, JSON.parse(body).message]).toEqual([403, "the URL does not hold this route's token"]);
  });

  test.each([
    ['sorts,reads', 'sorts%2Creads', 'reads: saw original'],
    ['sorts,reads', 'sorts,~reads', undefined],
    ['sorts', 'sorts/never', undefined],
    ['-canary-', '-canary-/never', undefined],
  ])('of %s runs no other hook at %s', async (scope, rest, message) => {
    const path = routePath(secret, 'validate', scope).slice(0, -scope.length) + rest;
    const { response } = JSON.parse((await functions.validate.invoke(httpEvent(path, review()))).body);
    expect([response.allowed, response.status?.message]).toEqual([!message, message]);
  });

  test("of one CRD's conversion webhook converts no other kind", async () => {
    const objects = [{ apiVersion: 'a.io/v1', kind: 'A', metadata: { name: 'a' }, spec: { ok: {} } }];
    const body = {
      apiVersion: 'apiextensions.k8s.io/v1',
      request: { uid: 'u', desiredAPIVersion: 'a.io/v2', objects },
    };
    expect((await call('convert', 'as.a.io', body)).response.result.status).toBe('Success');
    expect((await call('convert', 'bs.b.io', body)).response.result.message).toContain('no chain of converters');
  });

  test("of the previous secret still opens its own cluster's route", async () => {
    const { body } = await functions.validate.invoke(
      httpEvent(routePath(previous, 'validate', 'never', 'prod'), review()),
    );
    expect(JSON.parse(body).response.status).toEqual({ code: 403, message: 'never: ONLY_IN_VALIDATE prod prod' });
  });

  test.each(['{{resolve:secretsmanager:podless-token-secret}}', 'short', ''])(
    'is never derived from %j',
    async (value) => {
      const answer = await launch('validate', { PODLESS_SECRETS: value }).invoke(
        httpEvent(routePath(value, 'validate'), review()),
      );
      expect(answer.statusCode).toBe(500);
    },
  );
});

describe('a bad review', () => {
  test.each([
    ['{"password": hunter2', 400, 'the body is not valid JSON'],
    ['{}', 400, 'not an AdmissionReview: apiVersion: expected admission.k8s.io/v1; request: expected an object'],
    [review({ operation: 'PATCH' }), 400, 'request.operation: expected CREATE'],
    [review({ object: null }), 400, 'a CREATE needs request.object'],
  ])('gets a clear error (%#)', async (body, statusCode, message) => {
    expect(await call('validate', 'never', body)).toMatchObject({
      statusCode,
      message: expect.stringContaining(message),
    });
    expect(lines.join()).not.toContain('hunter2');
  });

  test('that nests too deeply is refused', async () => {
    const body = JSON.stringify(review()).replace('"original"', `${'['.repeat(100_000)}${']'.repeat(100_000)}`);
    expect(await call('validate', 'sorts', body)).toMatchObject({
      statusCode: 400,
      message: 'the review nests too deeply',
    });
  });

  test('is never allowed past a hook that denies, and never crashes the function', async () => {
    const field = fc.constantFrom(
      'uid',
      'kind',
      'resource',
      'namespace',
      'operation',
      'userInfo',
      'object',
      'oldObject',
      'dryRun',
    );
    await fc.assert(
      fc.asyncProperty(field, jsonValue, async (name, value) => {
        const { statusCode, response } = await call('validate', 'never', review({ [name]: value }));
        expect(statusCode === 400 || response?.allowed === false).toBe(true);
      }),
    );
  });
});

describe('validate', () => {
  test('takes a base64 body, and never sends a patch', async () => {
    const { response } = await call('validate', 'sorts', btoa(JSON.stringify(review())), { isBase64Encoded: true });
    expect(response).toEqual({ uid: 'u-1', allowed: true });
  });

  test.each([
    ['returnsFalse', 'returnsFalse: failed: it must return nothing, deny(message), warn(message) or a list of those'],
    ['sorts,reads', 'reads: saw original'],
    ['unreachable', expect.stringContaining('unreachable: failed: see error')],
  ])('%s is denied', async (hooks, message) => {
    expect((await call('validate', hooks, review())).response).toMatchObject({ allowed: false, status: { message } });
  });

  test('names a hook that never yields, and goes on', async () => {
    for (const hook of ['loops', 'backtracks', 'loops']) {
      const { response } = await call('validate', hook, review());
      expect(response.status.message).toMatch(new RegExp(`^${hook}: failed: no answer after`));
    }
    expect((await call('validate', 'sorts', review())).response.allowed).toBe(true);
  });

  test.each(['forgets', 'throwsLater'])(
    "logs the late error of %s, which fails no other hook's review",
    async (hook) => {
      expect((await call('validate', hook, review())).response.allowed).toBe(true);
      const { pid } = functions.validate;
      expect((await call('validate', 'waits', review())).response.allowed).toBe(true);
      const records = () => lines.map((line) => JSON.parse(line)).filter((record) => record.hook === hook);
      await expect
        .poll(records)
        .toEqual(
          expect.arrayContaining([
            expect.objectContaining({ level: 'error', cluster: 'default', message: expect.stringMatching(/: late$/) }),
            expect.objectContaining({ HookFailures: 1 }),
          ]),
        );
      expect(functions.validate.pid).toBe(pid);
    },
  );

  test('publishes metrics by hook', async () => {
    await call('validate', 'never', review());
    const record = () =>
      lines
        .map((line) => JSON.parse(line))
        .find((line) => line.Denials && line.hook === 'never' && line.cluster === 'default');
    await expect
      .poll(() => record()?._aws.CloudWatchMetrics)
      .toEqual([
        {
          Namespace: 'podless',
          Dimensions: [['function', 'project', 'cluster', 'hook']],
          Metrics: [
            { Name: 'HookDuration', Unit: 'Milliseconds' },
            { Name: 'Denials', Unit: 'Count' },
          ],
        },
      ]);
  });
});

describe('mutate', () => {
  test('patches only what changed, leaving out a failed hook and one on trial', async () => {
    const { response } = await call('mutate', 'label,halfway,trial', review());
    expect(JSON.parse(atob(response.patch))).toEqual([
      { op: 'add', path: '/metadata/labels', value: { a: 'ONLY_IN_MUTATE' } },
    ]);
    expect(response).toMatchObject({
      patchType: 'JSONPatch',
      warnings: [expect.stringMatching(/^halfway: failed: see error/), 'trial: would change /data/x'],
    });
  });

  test('sends neither patch nor patchType when nothing changes', async () => {
    const labelled = admissionReview(configMap('c', 'shop', {}, { labels: { a: 'ONLY_IN_MUTATE' } }));
    expect((await call('mutate', 'label', labelled)).response).toEqual({ uid: 'u-1', allowed: true });
  });
});

test('an answer is refused when its escapes take it past 6 MiB', async () => {
  async function statusOf(text) {
    const objects = [{ apiVersion: 'a.io/v1', kind: 'A', metadata: { name: 'a' }, spec: { ok: { text } } }];
    const request = { uid: 'u', desiredAPIVersion: 'a.io/v2', objects };
    return (await call('convert', 'as.a.io', { apiVersion: 'apiextensions.k8s.io/v1', request })).statusCode;
  }
  expect([await statusOf('x'.repeat(4_000_000)), await statusOf('"'.repeat(2_000_000))]).toEqual([200, 413]);
});

test('convert reports a failure by hook and object', async () => {
  const objects = [{ apiVersion: 'a.io/v1', kind: 'A', metadata: { name: 'first' }, spec: {} }];
  const body = { apiVersion: 'apiextensions.k8s.io/v1', request: { uid: 'u', desiredAPIVersion: 'a.io/v2', objects } };
  expect((await call('convert', '', body)).response.result).toEqual({
    status: 'Failure',
    message: 'up: failed from a.io/v1 to a.io/v2: it must return the converted object, but gave none for first',
  });
  expect(await call('convert', '', {})).toMatchObject({
    statusCode: 400,
    message: expect.stringContaining('not a ConversionReview'),
  });
});
