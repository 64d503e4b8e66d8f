import { cpSync, existsSync, globSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { exec } from '../../support/cli.ts';
import { root, scratchFolder, writeFiles } from '../../support/project.ts';

const env = {
  // The Node that started `npm test`, which may be older than the one that runs it, and none of the checkout's tools.
  PATH: [
    dirname(process.env.npm_node_execpath ?? process.execPath),
    ...process.env.PATH.split(delimiter).filter((folder) => !folder.includes('node_modules')),
  ].join(delimiter),
  npm_config_audit: 'false',
  npm_config_prefer_offline: 'true',
  npm_config_local_prefix: undefined,
};

async function run(cwd, program, ...args) {
  const { code, stdout, stderr } = await exec(program, args, { cwd, env });
  expect(code, `${program} ${args.join(' ')}\n${stdout}${stderr}`).toBe(0);
  return stdout;
}

/** A copy, since packing rebuilds dist/, which other tests are using. */
function copyOfCheckout() {
  const copy = scratchFolder();
  const generated = ['node_modules', 'dist', '.git', '.podless', '.serverless'];
  cpSync(root, copy, { recursive: true, filter: (path) => !generated.includes(basename(path)) });
  return copy;
}

/** npx keeps a full installation for every source that it is ever given. */
async function forgetInNpx(source) {
  const cache = join((await exec('npm', ['config', 'get', 'cache'], { env })).stdout.trim(), '_npx');
  for (const file of globSync(join(cache, '*/package.json'))) {
    if (readFileSync(file, 'utf8').includes(source)) rmSync(dirname(file), { recursive: true });
  }
}

async function startProject(source) {
  onTestFinished(() => forgetInNpx(source));
  const folder = scratchFolder();
  // Too many files to leave to the moment of exit.
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const app = join(folder, 'app');
  await run(folder, 'npx', '--yes', '--package', source, 'podless', 'init', 'app');
  expect(JSON.parse(readFileSync(join(app, 'package.json'), 'utf8')).dependencies.podless).toContain(source);
  await run(app, 'npm', 'install');
  expect(await run(app, 'npm', 'test')).toMatch(/pass 4\n/);
  await run(app, 'npx', 'serverless', 'package');
  expect(existsSync(join(app, '.serverless/validate.zip'))).toBe(true);
  expect(await run(app, 'npx', 'podless', 'check', 'samples')).toContain('0 denied, 1 warning');
  return app;
}

const typedKind = `import { defineKind, deny, validate } from 'podless';
import * as z from 'zod';
const schema = z.object({ spec: z.object({ keep: z.int().default(7) }) });
export const Backup = defineKind({ apiVersion: 'example.com/v1', kind: 'Backup', schema });
export const keepsFew = validate(Backup, ({ object }) => {
  // @ts-expect-error: the schema has no such field
  object.spec.kept;
  return [object.spec.keep > 5 && deny('keeps ' + object.spec.keep)];
});`;

const clusterTest = `import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startApiServer } from 'podless/testing';
import { Backup } from '../hooks/backups.ts';
test('a real cluster', async (t) => {
  const server = await startApiServer({ project: '.' });
  t.after(() => server.stop());
  await assert.rejects(server.kube.apply({ ...Backup, metadata: { name: 'b', namespace: 'default' }, spec: {} }), /keeps 7/);
});`;

const timeout = 600_000;

test('the tarball starts a project that tests, type-checks, packages and serves a cluster', { timeout }, async () => {
  const copy = copyOfCheckout();
  symlinkSync(join(root, 'node_modules'), join(copy, 'node_modules'));
  const app = await startProject(join(copy, (await run(copy, 'npm', 'pack', '--silent')).trim()));
  writeFiles(app, { 'hooks/backups.ts': typedKind, 'test/cluster.test.ts': clusterTest });
  await run(app, 'npm', 'run', 'typecheck');
  writeFiles(app, {
    'hooks/typo.ts': "import { pinnedImages } from 'podless/policies'; pinnedImages({ digest: true });",
  });
  expect((await exec('npm', ['run', 'typecheck'], { cwd: app, env })).stdout).toMatch(/typo\.ts.*'digest'/);
  rmSync(join(app, 'hooks/typo.ts'));
  expect(await run(app, 'npm', 'test')).toMatch(/pass 5\n/);
  const kluctl = join(root, 'examples/environments');
  cpSync(kluctl, join(app, 'kluctl'), { recursive: true });
  expect(await run(app, 'npx', 'podless', 'render', '--project', 'kluctl')).toContain('environment: staging');
});

// npm installs every development dependency and builds, for npx and again for the project, which takes minutes.
test.runIf(process.env.PODLESS_SLOW)('a git URL starts one too', { timeout }, async () => {
  const copy = copyOfCheckout();
  await run(copy, 'git', 'init');
  await run(copy, 'git', 'add', '.');
  await run(copy, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-m', 'Copy');
  await startProject(`git+file://${copy}`);
});
