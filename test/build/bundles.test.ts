import { existsSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { buildFunctions } from '../../lib/build/functions.ts';
import { functionNames } from '../../lib/core/names.ts';
import { loadProject } from '../../lib/project/load.ts';
import { root, scratchFolder, writeProject } from '../support/project.ts';

const buildTimeCode = [
  'lib/admission/prefilter/',
  'lib/apply/load/',
  'lib/aws/auth/access-entries.ts',
  'lib/aws/auth/install.ts',
  'lib/aws/auth/user-client.ts',
  'lib/aws/auth/user-credentials.ts',
  'lib/aws/plugin/',
  'lib/build/',
  'lib/cli/',
  'lib/core/settings/access.ts',
  'lib/core/settings/index.ts',
  'lib/core/settings/load.ts',
  'lib/core/settings/sections.ts',
  'lib/core/terminal.ts',
  'lib/dev/',
  'lib/hooks/load/',
  'lib/hooks/schemas/',
  'lib/operations/',
  'lib/project/',
  'lib/rbac/',
  'lib/schema/',
  'lib/shell/config/',
  'lib/testing/',
  'launcher/',
  'node_modules/commander/',
  'node_modules/esbuild/',
  'node_modules/re2js/',
  'node_modules/zod/v4/classic/',
];

const hookFile = (code) => `import * as podless from 'podless'; import { Pod, Service } from 'podless/kinds';
const at = (version) => ({ apiVersion: 'example.com/' + version, kind: 'Widget' }); const run = () => {};
export default podless.${code};`;

const built = {};
let project;

beforeAll(async () => {
  project = await loadProject(
    writeProject({
      'hooks/podMutator.ts': hookFile('mutate(Pod, run)'),
      'hooks/serviceMutator.ts': hookFile('mutate(Service, run)'),
      'hooks/validator.ts': hookFile('validate(Pod, run)'),
      'hooks/converter.ts': hookFile('convert(at("v1"), at("v2"), { up: run, down: run })'),
      'hooks/starter.ts': hookFile('onStartup(run)'),
      'hooks/nightly.ts': hookFile('schedule("0 3 * * *", run)'),
      'hooks/watcher.ts': hookFile('watch(Pod, run)'),
      'hooks/serviceHealth.ts': hookFile('health(Service, run)'),
    }),
  );
  const target = { functions: functionNames, clusters: [project.settings], platform: 'lambda' };
  for (const one of await buildFunctions(project, { ...target, outDirectory: scratchFolder() })) built[one.name] = one;
});

test('the list of build-time code names paths that exist', () => {
  expect(buildTimeCode.filter((path) => !existsSync(join(root, path)))).toEqual([]);
});

test.each(functionNames)('the bundle of %s holds no build-time code', (name) => {
  const { sources } = built[name];
  expect(sources).toContain(join(root, 'lib/aws/lambda/logging.ts'));
  expect(sources.filter((source) => buildTimeCode.some((path) => source.includes(`/${path}`)))).toEqual([]);
});

test('each bundle holds the hook files that its function runs, and no others', () => {
  const hookFiles = ({ sources }) =>
    sources
      .filter((source) => source.startsWith(join(project.directory, 'hooks')))
      .map((source) => basename(source, '.ts'));
  expect(Object.fromEntries(functionNames.map((name) => [name, hookFiles(built[name]).sort()]))).toEqual({
    mutate: ['podMutator', 'serviceMutator'],
    validate: ['podMutator', 'validator'],
    audit: ['podMutator', 'validator'],
    convert: ['converter'],
    events: ['nightly', 'starter', 'watcher'],
    reconcile: ['serviceHealth'],
    status: ['serviceHealth'],
    page: [],
    wake: [],
  });
});
