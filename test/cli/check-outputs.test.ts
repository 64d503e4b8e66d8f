import { XMLParser, XMLValidator } from 'fast-xml-parser';
import { expect, test } from 'vitest';
import { parseYaml, printYaml } from '../../lib/core/yaml/index.ts';
import { podless } from '../support/cli.ts';
import { configMap, deployment, pod } from '../support/objects.ts';
import { scratchFolder, writeFiles, writeProject } from '../support/project.ts';

const project = writeProject({
  'hooks/rules.ts': `import { deny, mutate, validate, warn } from 'podless';
    import { ConfigMap, Pod, Secret } from 'podless/kinds';
    export const sidecar = mutate(Pod, { labels: { mesh: 'on' }, reads: [Secret] }, async ({ object, kube, namespace }) => {
      const secret = await kube.get(Secret, { name: 'mesh', namespace });
      const env = secret && [{ name: 'KEY', value: atob(secret.data.key) }];
      if (!object.spec.containers.some(({ name }) => name === 'proxy')) object.spec.containers.unshift({ name: 'proxy', image: 'proxy:1', env });
      delete object.metadata.labels.old;
    });
    export const pinned = validate(Pod, ({ object }) => object.spec.containers.map(({ name, image }, index) =>
      image.endsWith(':latest') && deny(name + ' is not pinned', { field: 'spec.containers[' + index + '].image', url: 'https://example.com/pinned' })));
    export const echo = validate(ConfigMap, ({ object }) => Object.entries(object.data ?? {}).map(([key, text]) =>
      (key === 'note' ? warn : deny)(text, { field: 'data[' + key + ']', url: 'javascript:alert(1)' })));`,
});

const check = (files, ...args) =>
  podless(['check', '--project', project, ...args], { cwd: writeFiles(scratchFolder(), files) });

const workloads = `# two
apiVersion: v1
kind: Pod
metadata: { name: one, labels: { mesh: "on", old: x } }
spec:
  containers:
    - name: good
      image: app:1
    - name: bad
      image: app:latest
---
apiVersion: v1
kind: List
items:
  - apiVersion: batch/v1
    kind: CronJob
    metadata: { name: two }
    spec:
      schedule: "@daily"
      jobTemplate:
        spec:
          template:
            metadata: { labels: { mesh: "on" } }
            spec:
              restartPolicy: Never
              containers:
                - name: bad
                  image: app:latest
  - apiVersion: v1
    kind: ConfigMap
    metadata: { name: three }
    data:
      example.com: wrong
`;

test.each([
  ['as it is', workloads],
  ['saved on Windows', `\ufeff${workloads.replaceAll('\n', '\r\n')}`],
])("a finding points at its field's line, after a mutator has moved it, in a file %s", async (_how, text) => {
  const [plain, sarif] = await Promise.all(
    [[], ['--sarif']].map((flags) => check({ 'a.yaml': text }, 'a.yaml', ...flags)),
  );
  expect(plain.stdout.match(/^a\.yaml:\d+/gm)).toEqual(['a.yaml:10', 'a.yaml:28', 'a.yaml:33']);
  const [{ tool, results }] = JSON.parse(sarif.stdout).runs;
  expect(results.map(({ locations }) => locations[0].physicalLocation.region.startLine)).toEqual([10, 28, 33]);
  expect(tool.driver.rules).toEqual([{ id: 'echo' }, { id: 'pinned', helpUri: 'https://example.com/pinned' }]);
});

test('--verbose and --json name the hooks that ran on each object', async () => {
  const service = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'idle' } };
  const files = {
    'a.yaml': [pod('plain'), pod('meshed', 'default', {}, { labels: { mesh: 'on' } }), deployment('web'), service],
  };
  const [verbose, json] = await Promise.all(['-v', '--json'].map((flag) => check(files, 'a.yaml', flag)));
  expect(
    verbose.stdout
      .replace(/^a\.yaml:\d+: /gm, '')
      .split('\n')
      .slice(0, 4),
  ).toEqual([
    'Pod default/plain: ran pinned',
    'Pod default/meshed: ran sidecar, pinned',
    'Deployment default/web: ran pinned',
    'ServiceAccount default/idle: no hook ran',
  ]);
  expect(JSON.parse(json.stdout).objects.map(({ hooks }) => hooks)).toEqual([
    ['pinned'],
    ['sidecar', 'pinned'],
    ['pinned'],
    [],
  ]);
});

test("--mutated prints what was written, with the mutators' edits and without defaults or Secret values", async () => {
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 'mesh' },
    stringData: { key: 'hunter2-hunter2' },
  };
  const { code, stdout, stderr } = await check(
    { 'a.yaml': `${workloads}---\n${printYaml(secret)}` },
    'a.yaml',
    '--mutated',
  );
  const [one, two, three, four] = parseYaml(stdout, 'stdout').map(({ value }) => value);
  const [written, list] = parseYaml(workloads, 'a.yaml').map(({ value }) => value);
  const proxy = expect.objectContaining({ name: 'proxy', image: 'proxy:1', env: [{ name: 'KEY', value: '***' }] });
  expect(one).toEqual({
    ...written,
    metadata: { name: 'one', labels: { mesh: 'on' } },
    spec: { containers: [proxy, ...written.spec.containers] },
  });
  expect([two, three, four]).toEqual([...list.items, { ...secret, stringData: { key: '***' } }]);
  expect(stdout).toMatch(/^# In its Pods: add \/spec\/containers\/0: \{"name":"proxy".*"value":"\*\*\*"/m);
  expect(stdout + stderr).not.toContain('hunter2');
  expect([code, stderr]).toEqual([1, expect.stringContaining('4 objects checked: 3 denied')]);
});

test('--junit has a case for each object, holds any text, and fails what the command fails', async () => {
  const odd = `]]></failure><x a="1">&amp; 'true' \u0000\u001b\uffff`;
  const files = {
    'a&b.yaml': [configMap('good'), configMap('bad', 'default', { key: odd })],
    'c.yaml': [
      configMap('noted', 'default', { note: 'true' }),
      pod('meshed', 'default', {}, { labels: { mesh: 'on' } }),
    ],
  };
  const [lenient, strict] = await Promise.all(
    [[], ['--strict']].map((flags) => check(files, '.', '--junit', ...flags)),
  );
  expect([XMLValidator.validate(lenient.stdout), lenient.code]).toEqual([true, 1]);
  expect(lenient.stdout).not.toMatch(/[^\t\n -\ufffd]/);
  const parser = new XMLParser({
    ignoreAttributes: false,
    attributeNamePrefix: '',
    isArray: (name) => name === 'testcase',
  });
  const { testsuites } = parser.parse(lenient.stdout);
  expect(testsuites).toMatchObject({
    tests: '5',
    failures: '1',
    testsuite: [
      {
        name: 'a&b.yaml',
        testcase: [
          { name: 'ConfigMap default/good' },
          { failure: { message: expect.stringContaining(`echo: ]]></failure><x a="1">&amp; 'true' \\x00\\x1b`) } },
        ],
      },
      {
        name: 'c.yaml',
        failures: '0',
        testcase: [{ 'system-out': expect.stringContaining('c.yaml:7: echo: true') }, {}],
      },
      { name: 'assumptions', testcase: [{ skipped: { message: expect.stringContaining('Secret default/mesh') } }] },
    ],
  });
  expect(parser.parse(strict.stdout).testsuites.failures).toBe('3');
});

test('--mutated shows no value of a misspelt Secret', async () => {
  const secret = { apiVersion: 'v1', kind: 'Secret', metadata: { name: 's' } };
  const values = { key: 'hunter2' };
  const typos = [
    { ...secret, stringdata: values },
    { ...secret, spec: { stringData: values } },
    { ...secret, kind: 'secret', stringData: values },
    { ...secret, metadata: { name: 's', stringData: values } },
  ];
  const results = await Promise.all([
    check({ 'a.yaml': typos }, 'a.yaml', '--mutated'),
    check({ 'a.yaml': typos }, 'a.yaml', '--mutated', '--no-schema'),
  ]);
  expect(results).toMatchObject([
    { code: 1, stdout: '' },
    { code: 0, stdout: expect.stringContaining('stringdata') },
  ]);
  expect(JSON.stringify(results)).not.toContain('hunter2');
});
