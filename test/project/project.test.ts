import { describe, expect, test } from 'vitest';
import { InputError } from '../../lib/core/errors.ts';
import { loadSettings } from '../../lib/core/settings/load.ts';
import { loadProject } from '../../lib/project/load.ts';
import { readService } from '../../lib/project/service-file.ts';
import { podless } from '../support/cli.ts';
import { crd } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';

const imports = `import { convert, mutate, validate } from 'podless'; import { ConfigMap, Pod } from 'podless/kinds';
const at = (version) => ({ apiVersion: 'example.com/' + version, kind: 'Widget' }); const same = (w) => w; const allow = () => {};\n`;
const withHooks = (code, files = {}) => writeProject({ 'hooks/a.ts': imports + code, ...files });
const widgets = { 'crds/w.yaml': crd('Widget', { versions: ['v1', 'v2', 'v3'] }) };
const twoSteps = `export const a = convert(at('v1'), at('v2'), { up: same, down: same });
  export const b = convert(at('v2'), at('v3'), { up: same });`;

describe('the build fails, naming the file, on', () => {
  test.each([
    [
      'a misspelt option',
      'export const a = validate(Pod, { namespace: ["x"] }, allow);',
      'a: options: unknown key "namespace" (did you mean "namespaces"?)',
    ],
    ['a bad operation', 'export const a = mutate(Pod, { operations: ["PATCH"] }, allow);', 'a: options.operations.0: '],
    ['a bad kind', 'export const a = validate("Pod", allow);', 'a: targets.0: expected a kind'],
    ['missing code', 'export const a = validate(Pod, {});', 'a: run: expected a function'],
    ['a bad selector', 'export const a = validate(Pod, { labels: { app: "a b" } }, allow);', 'a: options.labels'],
    [
      'bad CEL',
      'export const a = validate(Pod, { matchConditions: ["object.("] }, allow);',
      'condition-1 is not valid CEL',
    ],
    [
      'a name used twice',
      'export const a = validate(Pod, allow), b = mutate(Pod, { name: "a" }, allow);',
      'the hook name a is already used',
    ],
    ['a hook exported twice', 'export const a = validate(Pod, allow), b = a;', 'b is exported twice'],
    ['a list of hooks', 'export const all = [validate(Pod, allow)];', 'all is a list of hooks'],
    ['a syntax error', 'export const = 1;', ':3:14: '],
    ['code that throws', 'throw new Error("no key");', 'failed while loading: no key'],
    [
      'a validator that writes its own kind',
      'export const a = validate(Pod, { writes: [Pod] }, allow);',
      'a would call itself (a → a)',
    ],
    [
      'hooks that call each other',
      'export const a = validate(Pod, { writes: [ConfigMap] }, allow), b = mutate(ConfigMap, { writes: [Pod] }, allow);',
      'would call itself (b → a → b)',
    ],
    [
      'a converter that reads its own kind',
      'export const a = convert(at("v1"), at("v2"), { reads: [at("v1")] }, { up: same });',
      'a would call itself',
    ],
    [
      'a misspelt way back',
      'export const a = convert(at("v1"), at("v2"), { up: same, dwon: same });',
      'unknown key "dwon"',
    ],
    [
      'two converters for one step',
      `${twoSteps} export const c = convert(at('v2'), at('v1'), { up: same });`,
      'as a in hooks/a.ts already does',
    ],
  ])('%s', async (_name, code, message) => {
    const error = await loadProject(withHooks(code)).catch((failure) => failure);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(/^hooks\/a\.ts:/);
    expect(error.message).toContain(message);
  });

  test('a served version that cannot be reached', async () => {
    const directory = withHooks("export const a = convert(at('v1'), at('v2'), { up: same, down: same });", widgets);
    await expect(loadProject(directory)).rejects.toThrow('hooks/a.ts: Widget serves example.com/v3, but no chain');
  });

  test.each([
    [
      { ...crd('Old'), apiVersion: 'apiextensions.k8s.io/v1beta1' },
      'crds/a.yaml:1: apiVersion: expected apiextensions.k8s.io/v1',
    ],
    [[crd('Twice'), crd('Twice')], 'is already defined in crds/a.yaml:1'],
    [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'n' } }, 'crds/a.yaml:1: Namespace n is not a CRD'],
  ])('a bad CRD (%#)', async (content, message) => {
    await expect(loadProject(writeProject({ 'crds/a.yaml': content }))).rejects.toThrow(message);
  });
});

test('a hook that is not exported is warned of', async () => {
  const code = 'export const a = validate(Pod, allow); const forgotten = mutate(Pod, allow);';
  expect((await loadProject(withHooks(code))).warnings).toEqual([
    'hooks/a.ts: a mutate hook that it defines or imports is not exported, and so will never run',
  ]);
});

test('a hook may write its own kind where it is not called', async () => {
  const code =
    'export const a = validate(ConfigMap, { namespaces: ["a"], writes: [{ ...ConfigMap, namespace: "b" }] }, allow);';
  expect((await loadProject(withHooks(code))).warnings).toEqual([]);
});

test('podless hooks lists by type in run order, with conversion paths and a warning for a missing way back', async () => {
  const directory = withHooks(
    `export const zebra = validate(Pod, allow), apple = validate(Pod, { mode: 'warn' }, allow); ${twoSteps} export const helper = 1;`,
    {
      ...widgets,
      'hooks/b/first.ts': `${imports} export default validate(Pod, { order: -1 }, allow); export const m = mutate(Pod, allow);`,
      'hooks/a.test.ts': 'throw 1',
    },
  );
  const { code, stdout, stderr } = await podless(['hooks', '--project', directory, '--json']);
  const { hooks, conversions } = JSON.parse(stdout);
  expect(code).toBe(0);
  expect(hooks.map(({ name }) => name)).toEqual(['m', 'first', 'zebra', 'apple', 'a', 'b']);
  expect(conversions).toContainEqual({
    kind: 'Widget.example.com',
    from: 'example.com/v1',
    to: 'example.com/v3',
    hooks: ['a', 'b'],
  });
  expect(stderr).toContain('warning: hooks/a.ts: no way back from example.com/v3');
  expect((await podless(['hooks', '--project', directory])).stdout).toMatch(
    /apple +CREATE,UPDATE Pod +warn +hooks\/a\.ts/,
  );
});

test.each([
  [['hooks', '--nonsense']],
  [['hoks']],
  [['hooks', '--project', '/nonexistent']],
  [['dev', '--context', 'prod']],
])('podless %j exits with 2', async (args) => {
  expect(await podless(args)).toMatchObject({ code: 2, stderr: expect.stringContaining('error:') });
});

describe('podless.yaml', () => {
  const load = (text, files = {}) => loadSettings(writeProject({ 'podless.yaml': text, ...files }));

  test("needs only a name, and takes package.json's version", () => {
    expect(load('name: shop', { 'package.json': '{"version":"1.2.3"}' }).settings).toMatchObject({
      revision: '1.2.3',
      admission: { exempt: ['kube-system', 'kube-node-lease'] },
      apply: { prune: true },
    });
  });

  test('reads the same as people save it', () => {
    const clean = 'name: shop\nadmission:\n  modes:\n    a: off\n';
    const saved = [
      `\ufeff${clean.replaceAll('\n', '\r\n')}`,
      Buffer.from(`\ufeff${clean}`, 'utf16le'),
      `# note\n---\n${clean}apply:\n  # prune: false\n---\n`,
    ];
    expect(load(clean).settings.admission.modes).toEqual({ a: 'off' });
    for (const text of saved) expect(load(text).settings).toEqual(load(clean).settings);
  });

  test("merges a cluster's overrides key by key", () => {
    const { clusters } = load({
      name: 'shop',
      values: { a: 1, b: 1 },
      apply: { prune: false },
      clusters: { prod: { values: { b: 2 }, apply: { onError: 'replace' } } },
    });
    expect(clusters).toMatchObject([
      { cluster: { name: 'prod' }, values: { a: 1, b: 2 }, apply: { prune: false, onError: 'replace' } },
    ]);
  });

  test('keeps a cluster whose entry is empty', () => {
    expect(load('name: shop\nclusters:\n  lab:\n').clusters).toMatchObject([{ cluster: { name: 'lab' } }]);
  });

  test.each([
    ['', 'podless.yaml: name: is required'],
    ['name: shop\naplly: {}', 'podless.yaml:2: unknown key "aplly" (did you mean "apply"?)'],
    [
      'name: shop\nclusters:\n  prod:\n    apply: { prnue: true }',
      'podless.yaml:4: clusters.prod.apply: unknown key "prnue" (did you mean "prune"?)',
    ],
    ['name: shop\napply:\n  prune: maybe', 'podless.yaml:3: apply.prune: '],
    ['name: shop\nname: other', 'podless.yaml:2:1: duplicated mapping key'],
    ['name: shop\nrevision: latest', 'revision: "latest" is not a semantic version'],
    ['name: shop\n---\nname: other', 'podless.yaml:3: a second document'],
  ])('refuses %j', (text, message) => {
    expect(() => load(text)).toThrow(message);
  });

  test('must name hooks that exist', async () => {
    const files = { 'podless.yaml': { name: 'shop', admission: { modes: { noPriviliged: 'warn' } } } };
    await expect(loadProject(withHooks('export const noPrivileged = validate(Pod, allow);', files))).rejects.toThrow(
      '(did you mean "noPrivileged"?)',
    );
  });
});

test("dev takes serverless.yml's functions and literal environment", () => {
  const service = readService(
    writeProject({
      'serverless.yml': `provider: { environment: { A: 1, B: !Ref Queue, C: "\${env:C}", D: !Join ['', [a]] } }
functions: { policy: { handler: podless/functions/validate, environment: { E: e } }, other: { handler: mine.handler } }`,
    }),
  );
  expect(service.functions).toEqual(['validate', 'reconcile']);
  expect(service.env('validate')).toEqual({ A: '1', E: 'e' });
});

// The API server would refuse the whole registration over the first, and the second would never match.
test.each([
  ['exempt.0', { exempt: ['kube-*'] }],
  ['exceptions.0.namespace', { exceptions: [{ hook: 'a', namespace: '*', reason: 'a', until: '2999-01-01' }] }],
])('a pattern in admission.%s is refused', (path, admission) => {
  const folder = writeProject({ 'podless.yaml': { name: 'test', admission } });
  expect(() => loadSettings(folder)).toThrow(`admission.${path}: is not a namespace name`);
});
