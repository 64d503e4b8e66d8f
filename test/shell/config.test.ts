import { chmodSync, existsSync, readdirSync, readFileSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { cacheFolder } from '../../launcher/programs.js';
import { buildFunctions } from '../../lib/build/functions.ts';
import { settingsFor } from '../../lib/core/settings/load.ts';
import { FunctionProcess } from '../../lib/dev/local/function-process.ts';
import { timetableOf } from '../../lib/hooks/cron.ts';
import { loadProject } from '../../lib/project/load.ts';
import { permissionsOf } from '../../lib/rbac/permissions.ts';
import { timingOf } from '../../lib/shell/config/crontab.ts';
import { configMap, crd } from '../support/objects.ts';
import { scratchFolder, writeFiles, writeProject } from '../support/project.ts';
import { admissionReview, httpEvent, routePath } from '../support/review.ts';
import { executable, rule } from './support.ts';

const load = (files) => loadProject(writeProject(files));
const loadOne = (config, more = {}) => load({ 'hooks/a.sh': executable(config), ...more });
const namesOf = ({ hooks }) => hooks.map(({ name }) => name);
const startup = executable({ onStartup: 1 });
const validating = (more = {}) => ({ name: 'a.example.com', rules: [rule('configmaps')], ...more });
const converting = (more = {}) => ({
  name: 'up',
  crdName: 'things.example.com',
  conversions: [{ fromVersion: 'v1', toVersion: 'v2' }],
  ...more,
});

describe('discovery', () => {
  test('takes executables in byte order, and skips lib/, hidden files, data and node_modules', async () => {
    const skipped = [
      'lib/x',
      'sub/lib/x',
      '.x',
      '.hidden/x',
      'x.yaml',
      'x.json',
      'x.md',
      'x.txt',
      'node_modules/x/cli',
    ];
    const names = ['b', 'B', 'a/z', 'a.yml', 'library/x', ...skipped];
    const project = await load(Object.fromEntries(names.map((name) => [`hooks/${name}`, startup])));
    expect(namesOf(project)).toEqual(['B', 'a.yml', 'a/z', 'b', 'library/x'].map((name) => `${name}:onStartup`));
    expect(project.warnings).toEqual([]);
  });

  test('follows a link to a file, as in a mounted ConfigMap, and finds no hooks in a linked folder', async () => {
    const directory = writeProject({ 'hooks/..data/a.sh': startup, 'shared/b.sh': startup });
    symlinkSync('..data/a.sh', join(directory, 'hooks/a.sh'));
    symlinkSync('../shared', join(directory, 'hooks/shared'));
    expect(namesOf(await loadProject(directory))).toEqual(['a.sh:onStartup']);
  });

  test('warns of a script that is not executable', async () => {
    const directory = writeProject({ 'hooks/a.sh': startup });
    chmodSync(join(directory, 'hooks/a.sh'), 0o644);
    expect((await loadProject(directory)).warnings).toEqual([expect.stringMatching(/^hooks\/a.sh is not executable/)]);
  });

  test('refuses a blank line before #!, naming the file', async () => {
    const directory = writeProject({ 'hooks/a.sh': `\n${startup}` });
    chmodSync(join(directory, 'hooks/a.sh'), 0o755);
    await expect(loadProject(directory)).rejects.toThrow(/^hooks\/a.sh: .*"#!" must be its first two bytes/);
  });

  test('CRLF and a BOM change nothing', async () => {
    const directory = writeProject({
      'hooks/a.sh': '\uFEFF#!/bin/bash\r\nsource /hooks/lib/c.sh\r\nconfig\r\n',
      'hooks/lib/c.sh':
        "\uFEFFconfig() {\r\n printf '\\xEF\\xBB\\xBF---\\r\\nconfigVersion: v1\\r\\nonStartup: 1\\r\\n'\r\n}\r\n",
    });
    chmodSync(join(directory, 'hooks/a.sh'), 0o755);
    expect(namesOf(await loadProject(directory))).toEqual(['a.sh:onStartup']);
  });

  test('an executable may be in any language, JavaScript too', async () => {
    const script = `#!/usr/bin/env node
      if (process.argv[2] !== '--config') throw new Error('was imported');
      console.log('{"configVersion": "v1", "onStartup": 1}');`;
    expect(namesOf(await load({ 'hooks/a.mjs': script }))).toEqual(['a.mjs:onStartup']);
  });
});

describe('--config', () => {
  test('runs in the hooks folder, with stdin at its end, its libraries at hand, and no run variables', async () => {
    const project = await load({
      'hooks/common/fn.sh': 'a=1',
      'hooks/.private/fn.sh': 'b=2',
      'hooks/sub/a.sh': `#!/bin/bash -e
        cat
        source "$SHELL_OPERATOR_HOOKS_DIR/common/fn.sh"
        source /hooks/.private/fn.sh
        [[ -d sub && -z $BINDING_CONTEXT_PATH ]]
        jq -n "{configVersion: \\"v1\\", onStartup: $a$b}"`,
    });
    expect(project.hooks[0].options.order).toBe(12);
  });

  test.each([
    ['#!/bin/sh\necho broken >&2; exit 3', /^hooks\/a.sh --config exited with status 3:\nbroken$/],
    ['#!/usr/bin/env no-such-language', /exited with status 127:\n.*no-such-language/],
    ['#!/bin/sh\nkubectl get pods', /kubectl: no cluster: --config runs at build time/],
    ['#!/bin/sh\n', /printed no configuration/],
    ['#!/bin/sh\nyes | head -c 2000000', /printed over 1 MiB/],
  ])('a failure is explained: %j', async (script, message) => {
    await expect(load({ 'hooks/a.sh': script })).rejects.toThrow(message);
  });

  const pods = (more) => ({ kubernetes: [{ kind: 'Pod', ...more }] });
  test.each([
    ['{"onKubernetesEvent": [{"kind": "pod"}]}', /v0 config.*add "configVersion: v1".*rename onKubernetesEvent/s],
    ['configVersion: v1\nonStartup: [', /^hooks\/a.sh --config:\d+:\d+: /],
    [{}, /has no binding/],
    [{ onStartUp: 1 }, /onStartUp.*onStartup/],
    [{ schedule: [] }, /schedule: may not be empty/],
    [{ schedule: [{ crontab: '*/0 * * * *' }] }, /schedule.0.crontab: .*0/],
    [{ schedule: [{ crontab: '* * *' }] }, /five or six fields/],
    [{ schedule: [{ crontab: 'TZ=Mars/Olympus * * * * *' }] }, /Mars\/Olympus/],
    [{ onStartup: 1, settings: { executionMinInterval: 'soon' } }, /"soon" is not a duration/],
    [pods({ jqFilter: '.a |' }), /kubernetes.0.jqFilter: syntax error/],
    [pods({ jqFilter: 'nothing' }), /jqFilter: nothing\/0 is not defined/],
    [pods({ executeHookOnEvent: ['add'] }), /executeHookOnEvent.0: .*Added/],
    [pods({ name: 'pods', includeSnapshotsFrom: ['pod'] }), /no kubernetes binding is named "pod".*pods/],
    [{ kubernetesMutating: [validating({ name: 'short.name' })] }, /three or more parts/],
    [{ kubernetesValidating: [validating(), validating()] }, /a.example.com is already used/],
  ])('refuses %j', async (config, message) => {
    await expect(loadOne(config)).rejects.toThrow(message);
  });

  test('reads YAML 1.1, and each of the settings by itself', async () => {
    const schedule = 'schedule: [{crontab: "@hourly", allowFailure: yes}]';
    const project = await load({
      'hooks/a.sh': executable(`configVersion: v1\nsettings: {executionBurst: 2}\n${schedule}`),
      'hooks/b.sh': executable(`configVersion: v1\nsettings: {executionMinInterval: 0s}\n${schedule}`),
    });
    expect(project.hooks.map(({ allowFailure, queue }) => [allowFailure, queue])).toEqual(
      Array(2).fill([true, 'main']),
    );
  });

  test('knows a kind by its plural or short name, in any case', async () => {
    const thing = crd('Thing', { versions: ['v1beta1', 'v1', 'v2alpha1'] });
    thing.spec.names.shortNames = ['th'];
    const kubernetes = ['deploy', 'CONFIGMAPS', 'TH'].map((kind) => ({ kind }));
    const { hooks } = await loadOne({ kubernetes }, { 'crds/thing.yaml': thing });
    expect(hooks.map(({ name, kind }) => `${name} ${kind.apiVersion} ${kind.kind}`)).toEqual([
      'a.sh:kubernetes apps/v1 Deployment',
      'a.sh:kubernetes:2 v1 ConfigMap',
      'a.sh:kubernetes:3 example.com/v1 Thing',
    ]);
  });

  test('the last of two hooks for one conversion step wins', async () => {
    const hook = executable({ kubernetesCustomResourceConversion: [converting()] });
    const project = await load({ 'hooks/a.sh': hook, 'hooks/b.sh': hook });
    expect(namesOf(project)).toEqual(['b.sh:up']);
    expect(project.warnings).toEqual([expect.stringMatching(/^hooks\/a.sh: up never converts/)]);
  });
});

// From Thursday 1 January 2026.
test.each([
  ['*/5 * * * *', '01-01T00:05:00'],
  ['*/10 * * * * *', '01-01T00:00:10'],
  ['20/15 * * * *', '01-01T00:20:00'],
  ['*/90 * * * *', '01-01T01:00:00'],
  ['0 0 ? feb mon', '02-02T00:00:00'],
  ['0 0 13 * fri', '01-02T00:00:00'],
  ['0 0 */2 * fri', '01-09T00:00:00'],
  ['0 0 * * tue/3', '01-02T00:00:00'],
  ['@weekly', '01-04T00:00:00'],
  ['@every 1h30m', '01-01T01:30:00'],
  ['TZ=Asia/Tokyo 0 12 * * *', '01-01T03:00:00'],
])('the crontab %s is next due at %s', (crontab, due) => {
  const { timeZone, ...timing } = timingOf(crontab);
  const next = timetableOf({ ...timing, options: { timeZone } }).next(Date.parse('2026-01-01T00:00:00Z'));
  expect(new Date(next).toISOString()).toBe(`2026-${due}.000Z`);
});

describe('rights', () => {
  const kind = (name) => ({ apiVersion: 'v1', kind: name });
  const shell = { reads: [kind('Namespace')], writes: [kind('ConfigMap')] };
  const settings = (more = {}) => ({ 'podless.yaml': { name: 'test', shell, ...more } });
  const operations = 'echo >$KUBERNETES_PATCH_PATH';

  /** The resources on which a function has a verb, outside podless's own namespace. */
  async function mayDo(project, name, verb, cluster = undefined) {
    const rights = await permissionsOf([name], { project, settings: settingsFor(project, cluster) });
    const grants = rights.get(name).filter((grant) => grant.verb === verb && grant.namespace !== 'podless-test');
    return [
      ...new Set(grants.map(({ resource, namespace }) => resource + (namespace ? ` in ${namespace}` : ''))),
    ].sort();
  }

  test('events gets what its bindings select, and all of the shell settings', async () => {
    const kubernetes = [{ kind: 'secret', namespace: { nameSelector: { matchNames: ['a'] } } }];
    const project = await loadOne({ kubernetes }, settings());
    expect(await mayDo(project, 'events', 'list')).toEqual(['configmaps', 'namespaces', 'secrets in a']);
    expect(await mayDo(project, 'events', 'delete')).toEqual(['configmaps']);
  });

  test.each([
    ['shows no sign of writing', { kubernetesValidating: [validating()] }, ''],
    ['declares no side effects', { kubernetesValidating: [validating({ sideEffects: 'None' })] }, operations],
    ['shares a file with a binding that writes', { onStartup: 1, kubernetesValidating: [validating()] }, operations],
  ])('a webhook that %s may not write, and is not taken for recursive', async (_, config, body) => {
    const project = await load({ ...settings(), 'hooks/a.sh': executable(config, body) });
    expect(await mayDo(project, 'validate', 'create')).toEqual([]);
    expect(await mayDo(project, 'validate', 'list')).toEqual(['namespaces']);
    expect(project.warnings).toEqual([]);
  });

  test.each([
    ['declares side effects', { sideEffects: 'NoneOnDryRun' }, ''],
    ['is all that a file with object operations does', {}, operations],
  ])('a webhook that %s may write, with a warning if it reviews the same kind', async (_, more, body) => {
    const hook = executable({ kubernetesValidating: [validating(more)] }, body);
    const project = await load({ ...settings(), 'hooks/a.sh': hook });
    expect(await mayDo(project, 'validate', 'create')).toEqual(['configmaps']);
    expect(await mayDo(project, 'audit', 'create')).not.toContain('configmaps');
    expect(project.warnings).toEqual([expect.stringMatching(/reviews a kind that it may write/)]);
  });

  test('a converter gets no share of its own kind, and may not take snapshots of it', async () => {
    const reads = ['Thing', 'Other'].map((name) => ({ apiVersion: 'example.com/v1', kind: name }));
    const both = [converting(), converting({ name: 'other', crdName: 'others.example.com' })];
    const project = await loadOne({ kubernetesCustomResourceConversion: both }, settings({ shell: { reads } }));
    expect(project.hooks.map(({ options }) => options.reads)).toEqual([[reads[1]], [reads[0]]]);
    const recursive = {
      kubernetes: [{ name: 'all', ...reads[0] }],
      kubernetesCustomResourceConversion: [converting({ includeSnapshotsFrom: ['all'] })],
    };
    await expect(loadOne(recursive)).rejects.toThrow(/would call itself/);
  });

  test("a cluster's own shell settings replace the project's", async () => {
    const clusters = { lab: { kubeconfigPrefix: '/lab', shell: { writes: [kind('Service')] } } };
    const project = await loadOne({ onStartup: 1 }, settings({ clusters }));
    expect(await mayDo(project, 'events', 'delete', 'lab')).toEqual(['services']);
  });
});

describe('packages', () => {
  async function build(directory, functions, platform = 'local') {
    const project = await loadProject(directory);
    const target = { functions, clusters: [project.settings], outDirectory: scratchFolder(), platform };
    return (await buildFunctions(project, target)).map(({ folder }) => folder);
  }
  const programsIn = (folder) => readdirSync(join(folder, 'shell/bin')).sort();

  test('a function without shell hooks holds nothing for them', async () => {
    const module = `import { validate } from 'podless'; import { Pod } from 'podless/kinds';
      export const any = validate(Pod, () => {});`;
    const [validate, events] = await build(writeProject({ 'hooks/a.ts': module, 'hooks/b.sh': startup }), [
      'validate',
      'events',
    ]);
    const mentionsShell = (folder) =>
      readdirSync(folder).some((name) => /\.mjs$/.test(name) && readFileSync(join(folder, name)).includes('BINDING_'));
    expect([existsSync(join(validate, 'shell')), mentionsShell(validate)]).toEqual([false, false]);
    expect([programsIn(events), mentionsShell(events)]).toEqual([['jq'], true]);
  });

  test.runIf(process.platform === 'linux' && process.arch === 'x64')(
    "Lambda's package runs its hooks by itself, wherever it is put, and is not written to",
    async () => {
      const directory = writeProject({
        'hooks/lib/answer.sh': 'answer() { jq -n --arg message "$1" \'{$message}\' >"$VALIDATING_RESPONSE_PATH"; }',
        'hooks/a.sh': executable(
          { kubernetesValidating: [validating()] },
          `source /shell_lib.sh; source /hooks/lib/answer.sh; touch scratch
          answer "$(jq --version) $(kubectl version --client | head -1) $(ldd "$(realpath "$(command -v jq)")" || :)"`,
        ),
      });
      const [built] = await build(directory, ['validate'], 'lambda');
      const folder = join(scratchFolder(), 'task');
      renameSync(built, folder);
      rmSync(directory, { recursive: true });
      const before = readdirSync(folder, { recursive: true });
      const secret = 's'.repeat(24);
      const env = { PATH: '/usr/bin:/bin', PODLESS_SECRETS: secret };
      const lambda = new FunctionProcess({ folder, env, timeoutMs: 60_000, onLine() {} });
      onTestFinished(() => lambda.kill());
      const event = httpEvent(routePath(secret, 'validate', 'a.example.com'), admissionReview(configMap('a')));
      const { message } = JSON.parse((await lambda.invoke(event)).body).response.status;
      expect(message).toMatch(/^a.example.com: jq-1\.8\S* Client Version: v1\.34/);
      expect(message).not.toContain(cacheFolder());
      expect(readdirSync(folder, { recursive: true })).toEqual(before);
    },
  );

  test('kubectl goes to the functions whose hooks name it, by themselves or through other files', async () => {
    const directory = writeProject({
      'hooks/a.sh': executable({ onStartup: 1 }, 'kubectl get pods'),
      'hooks/b.sh': executable({ kubernetesValidating: [validating()] }),
      'hooks/c.sh': executable({ kubernetesMutating: [validating({ name: 'c.example.com' })] }, './a.sh'),
    });
    const both = ['jq', 'kubectl'];
    expect((await build(directory, ['events', 'validate', 'mutate'])).map(programsIn)).toEqual([both, ['jq'], both]);
    writeFiles(directory, { 'hooks/lib/k.sh': 'k() { kubectl "$@"; }' });
    expect((await build(directory, ['validate'])).map(programsIn)).toEqual([both]);
  });
});
