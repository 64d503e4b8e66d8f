import { describe, expect, test } from 'vitest';
import { printYaml } from '../../lib/core/yaml/index.ts';
import { cluster, environment, platform, repo, runtime } from '../e2e/platform/objects.ts';
import { podless } from '../support/cli.ts';
import { configMap, crd, deployment, pod } from '../support/objects.ts';
import { scratchFolder, writeFiles, writeProject } from '../support/project.ts';

const shop = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'shop', labels: { team: 'checkout' } } };
const privileged = { securityContext: { privileged: true } };
const app = `# the shop\n---\n${printYaml(shop)}---\n---\n${printYaml(deployment('web', 'shop', privileged))}`;

const check = (files, args, { project = platform, input = '' } = {}) =>
  podless(['check', '--project', project, ...args], { cwd: writeFiles(scratchFolder(), files), input });

const denial =
  'Deployment shop/web: denied: noPrivileged: the Pods of this Deployment will be denied: main is privileged';

test('a workload whose Pods would be denied fails, with its file and line', async () => {
  expect(
    await check({ 'app/all.yaml': app, 'app/pod.json': JSON.stringify(pod('ok', 'shop')), 'app/notes.txt': '{' }, [
      'app',
    ]),
  ).toEqual({
    code: 1,
    stdout: `app/all.yaml:11: ${denial}\n3 objects checked: 1 denied, 0 warnings, 1 mutated\n`,
    stderr: '',
  });
});

test('stdin saved on Windows gives the same answer', async () => {
  const input = Buffer.from(`\ufeff${app.replaceAll('\n', '\r\n')}`, 'utf16le');
  expect((await check({}, ['-'], { input })).stdout).toContain(`stdin:11: ${denial}`);
});

test('the items of a List have their own lines, in YAML and in JSON', async () => {
  const list = (...items) => ({ apiVersion: 'v1', kind: 'List', items });
  const nested = list(configMap('first'), list(configMap('second')), configMap('third'));
  const files = { 'a.yaml': `# two\n---\n${printYaml(nested)}`, 'b.json': JSON.stringify(nested, null, 2) };
  const { objects } = JSON.parse((await check(files, ['.', '--json'])).stdout);
  expect(objects.map(({ file, line }) => `${file}:${line}`)).toEqual([
    ...['a.yaml:6', 'a.yaml:15', 'a.yaml:21'],
    ...['b.json:5', 'b.json:18', 'b.json:29'],
  ]);
});

test('an empty -n, as from an unset variable, is the default namespace', async () => {
  const { stdout } = await check({ 'a.yaml': configMap('a', null) }, ['a.yaml', '-n', '', '--json']);
  expect(JSON.parse(stdout).objects).toMatchObject([{ namespace: 'default' }]);
});

test('--json and --sarif carry the same finding', async () => {
  const [json, sarif] = await Promise.all(
    ['--json', '--sarif'].map((flag) => check({ 'my app.yaml': app }, ['my app.yaml', flag])),
  );
  expect([json.code, sarif.code]).toEqual([1, 1]);
  expect(JSON.parse(json.stdout)).toMatchObject({
    allowed: false,
    objects: [
      { allowed: true },
      { file: 'my app.yaml', line: 11, name: 'web', findings: [{ hook: 'noPrivileged', verdict: 'deny' }] },
    ],
  });
  const physicalLocation = { artifactLocation: { uri: 'my%20app.yaml' }, region: { startLine: 11 } };
  expect(JSON.parse(sarif.stdout)).toMatchObject({
    version: '2.1.0',
    runs: [
      {
        tool: { driver: { rules: [{ id: 'noPrivileged' }] } },
        results: [{ ruleId: 'noPrivileged', level: 'error', locations: [{ physicalLocation }] }],
      },
    ],
  });
});

describe('schemas', () => {
  const lines = ({ stdout }) => stdout.trim().split('\n');
  const web = printYaml(deployment('web', 'shop'));
  const files = { 'shop.yaml': shop };
  const run = (text, ...flags) => check({ ...files, 'a.yaml': text }, ['a.yaml', '--with', 'shop.yaml', ...flags]);

  test.each([
    [
      'a wrong type',
      `${web}  replicas: three\n`,
      /^a\.yaml:18: Deployment shop\/web: denied: schema: .*\(at spec\.replicas\)$/,
    ],
    ['a misspelt field', `${web}      securitycontext: {}\n`, /^a\.yaml:18: .*unknown field.*securityContext/],
    [
      'a removed version',
      'apiVersion: policy/v1beta1\nkind: PodDisruptionBudget\nmetadata: { name: a }',
      /^a\.yaml:1: .*policy\/v1\b/,
    ],
    ['a misspelt kind', web.replace('Deployment', 'Deploymnet'), /^a\.yaml:\d: .*did you mean.*Deployment/],
    ['a selector that misses its template', web.replace('app: web', 'app: other'), /^a\.yaml:\d+: .*selector/],
    [
      'a CRD with no versions',
      printYaml({ ...crd('Thing'), spec: { ...crd('Thing').spec, versions: [] } }),
      /spec\.versions/,
    ],
  ])('%s is denied, and passes with --no-schema or is refused there', async (what, text, line) => {
    const [checked, unchecked] = await Promise.all([run(text), run(text, '--no-schema')]);
    expect([checked.code, lines(checked)[0]]).toEqual([1, expect.stringMatching(line)]);
    expect(unchecked.code).toBe(what.includes('CRD') ? 2 : 0);
  });

  test('--kubernetes-version decides which versions are served', async () => {
    const schema = { apiVersion: 'flowcontrol.apiserver.k8s.io/v1beta3', kind: 'FlowSchema', metadata: { name: 'a' } };
    const text = { ...schema, spec: { priorityLevelConfiguration: { name: 'exempt' }, matchingPrecedence: 9 } };
    const results = await Promise.all(
      ['1.31', '1.32', '1.99'].map((version) => run(text, '--kubernetes-version', version)),
    );
    expect(results).toMatchObject([
      { code: 0, stdout: expect.stringMatching(/warning: schema: .*deprecated/) },
      { code: 1, stdout: expect.stringContaining('denied: schema') },
      { code: 2, stderr: expect.stringContaining('1.34') },
    ]);
  });

  test('a kind with no CRD gets one warning, fails --strict, and passes once its CRD is given', async () => {
    const things = ['a', 'b'].map((name) => ({ apiVersion: 'example.com/v1', kind: 'Thing', metadata: { name } }));
    const stderr =
      'warning: a.yaml:1: example.com/v1 Thing was not checked against a schema, as its CRD was not given\n';
    expect(
      await Promise.all([run(things), run(things, '--strict'), run([...things, crd('Thing')], '--strict')]),
    ).toMatchObject([
      { code: 0, stderr },
      { code: 1, stderr },
      { code: 0, stderr: '' },
    ]);
  });

  test('a mutator can supply a required field, and what one breaks is denied', async () => {
    const project = writeProject({
      'hooks/image.ts': `import { mutate } from 'podless'; import { Pod } from 'podless/kinds';
        export const image = mutate(Pod, ({ object: { metadata, spec } }) => { spec.containers[0].image = metadata.name === 'mended' ? 'app:1' : ''; });`,
    });
    const objects = [pod('mended', 'shop', { image: undefined }), pod('broken', 'shop')];
    const { stdout } = await check({ 'a.yaml': objects }, ['a.yaml', '--json'], { project });
    expect(JSON.parse(stdout).objects.map(({ findings }) => findings)).toMatchObject([
      [],
      [{ hook: 'schema', field: 'spec.containers[0].image' }],
    ]);
  });

  test('an exempt namespace is checked against schemas all the same', async () => {
    expect(await run(pod('Web', 'kube-system'))).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('metadata.name'),
    });
  });
});

describe('reads', () => {
  const files = {
    'runtime.yaml': runtime('p', 'r'),
    'known.yaml': [cluster('c'), environment('p', 'e', 'c'), repo('p', 'r')],
  };

  test('are answered by the other objects, and by --with', async () => {
    const [together, context, alone] = await Promise.all(
      [['.'], ['runtime.yaml', '--with', 'known.yaml'], ['runtime.yaml']].map((args) => check(files, args)),
    );
    expect(together).toMatchObject({ code: 0, stdout: expect.stringContaining('4 objects checked') });
    expect(context).toMatchObject({ code: 0, stdout: expect.stringContaining('1 object checked') });
    expect(alone).toMatchObject({ code: 1, stderr: expect.stringContaining('no Environment is in the files') });
  });

  test('that the files cannot answer get a warning, and fail under --strict', async () => {
    const run = (...flags) => check({ 'pod.yaml': pod('web', null) }, ['pod.yaml', '-n', 'shop', ...flags]);
    const stderr = 'warning: Namespace shop is not in the files, so it was read as having no labels\n';
    expect(await Promise.all([run(), run('--strict')])).toMatchObject([
      { code: 0, stderr },
      { code: 1, stderr },
    ]);
  });
});

test('--strict passes what an exception approves, and nothing else', async () => {
  const exceptions = [{ hook: 'rule', namespace: 'shop', name: 'web', reason: 'agreed', until: '2999-01-01' }];
  const project = writeProject({
    'podless.yaml': { name: 'test', admission: { exceptions } },
    'hooks/rule.ts': `import { deny, validate, warn } from 'podless'; import { Pod } from 'podless/kinds';
      export const rule = validate(Pod, ({ object }) => [warn('odd'), object.metadata.name === 'web' && deny('no')]);`,
  });
  const run = (name) => check({ 'a.yaml': deployment(name, 'shop') }, ['a.yaml', '--strict', '--sarif'], { project });
  const [approved, other] = await Promise.all([run('web'), run('web-2')]);
  expect([approved.code, other.code]).toEqual([0, 1]);
  expect(JSON.parse(approved.stdout).runs[0].results[1].suppressions).toEqual([
    { kind: 'external', status: 'accepted' },
  ]);
});

test("hooks get the user and the cluster's values, and their message stays one line with no Secret in it", async () => {
  const project = writeProject({
    'podless.yaml': { name: 'test', values: { word: 'base' }, clusters: { prod: { values: { word: 'prod' } } } },
    'hooks/tell.ts': `import { deny, validate } from 'podless'; import { Secret } from 'podless/kinds';
      export const tell = validate(Secret, ({ object, userInfo, values }) =>
        deny([values.word, userInfo.username, userInfo.groups[0], atob(object.data.key), '\\n::error::'].join(' ')));`,
  });
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData: { key: 'hunter2-hunter2' } };
  const { stdout } = await check(
    { 's.yaml': secret },
    ['s.yaml', '--cluster', 'prod', '--as', 'ci', '--as-group', 'ops'],
    { project },
  );
  expect(stdout).toMatch(/^s\.yaml:1: Secret default\/s: denied: tell: prod ci ops \S+ \\n::error::\n1 object/);
  expect(stdout).not.toContain('hunter2');
});

test("neither a hook's log nor a failed JSON.parse shows a Secret, however many keys it has", async () => {
  const project = writeProject({
    'hooks/tell.ts': `import { validate, warn } from 'podless'; import { Secret } from 'podless/kinds';
      export const each = validate(Secret, ({ object }) => Object.keys(object.data).map((key) => warn(key)));
      export const tell = validate(Secret, ({ object: { data }, log }) => {
        log.info('got ' + atob(data.k0), { nested: [data.k1], count: 1 });
        JSON.parse(atob(data.k0));
      });`,
  });
  const stringData = Object.fromEntries(
    Array.from({ length: 10_000 }, (_, at) => [`k${at}`, `hunter2-${at}-is-a-long-password`]),
  );
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' }, stringData };
  const { stdout, stderr } = await check({ 's.yaml': secret }, ['s.yaml'], { project });
  expect(stderr).toBe('[tell] got *** nested=["***"] count=1\n');
  expect(stdout).toContain('tell: failed: *** is not valid JSON\n1 object checked: 1 denied, 10000 warnings');
});

test.each([
  ['a missing file', {}, 'gone.yaml', 'gone.yaml: cannot be read'],
  [
    'a malformed template that no schema checks',
    { 'a.yaml': { ...deployment('a'), kind: 'DaemonSet', spec: { template: { spec: { tolerations: 3 } } } } },
    ['a.yaml', '--no-schema'],
    'a.yaml:1: DaemonSet default/a could not be checked',
  ],
  ['empty input', {}, '-', 'no objects in stdin'],
  ['broken YAML', { 'a.yaml': 'a: 1\n b: [' }, 'a.yaml', 'a.yaml:2:'],
  [
    'an object with no kind',
    { 'a.yaml': [configMap('a'), { apiVersion: 'v1', metadata: { name: 'b' } }] },
    'a.yaml',
    'a.yaml:8: kind: is required',
  ],
])('%s is exit 2, with its place', async (_what, files, path, message) => {
  expect(await check(files, [path].flat())).toMatchObject({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});
