import { expect, test } from 'vitest';
import { podless, startPodless } from '../support/cli.ts';
import { configMap } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';

const projectWith = (code, names) =>
  writeProject({
    'hooks/a.ts': `import { validate } from 'podless'; import { ConfigMap } from 'podless/kinds'; ${code}`,
    'maps.yaml': names.map((name) => configMap(name)),
  });

test("a hook's console.log stays out of --json, and its timer does not keep the command from ending", async () => {
  const cwd = projectWith(
    `console.log('loading'); setInterval(() => {}, 60_000);
     export const a = validate(ConfigMap, ({ object }) => console.info('seen', object.metadata.name));`,
    Array(2000).fill('map'),
  );
  const { child, done } = startPodless(['check', 'maps.yaml', '--json'], { cwd });
  // A reader slower than the command must still get it all.
  child.stdout.once('data', () => setTimeout(() => child.stdout.resume(), 500) && child.stdout.pause());
  const { code, stdout, stderr } = await done;
  expect(code).toBe(0);
  expect(JSON.parse(stdout).objects).toHaveLength(2000);
  expect(stderr).toMatch(/^loading\nseen map\n/);
});

test('wrong usage is JSON too under --json', async () => {
  const { code, stdout } = await podless(['hooks', '--bogus', '--json']);
  expect([code, JSON.parse(stdout)]).toEqual([2, { error: "unknown option '--bogus'" }]);
});

test('podless test waits for slow tests, and fails with them', async () => {
  const slow = `import { test } from 'node:test';
    test('slow', () => new Promise((_, reject) => setTimeout(reject, 500, new Error('late'))));`;
  const { code, stdout } = await podless(['test'], { cwd: writeProject({ 'a.test.mjs': slow }) });
  expect([code, stdout]).toEqual([1, expect.stringContaining('late')]);
});

test.each([
  ['waits', 'return new Promise(() => {})'],
  ['loops', 'for (;;);'],
])('Ctrl-C ends a long check at once and quietly, while a hook %s', async (_what, code) => {
  const cwd = projectWith(
    `export const a = validate(ConfigMap, { timeoutSeconds: 30 }, ({ object: { metadata: { name } } }) => {
       if (name === 'last') { console.log('stuck'); ${code} }
     });`,
    [...Array(200).fill('quick'), 'last'],
  );
  const { child, output, done } = startPodless(['check', 'maps.yaml'], { cwd });
  await expect.poll(() => output.stderr).toBe('stuck\n');
  child.kill('SIGINT');
  expect(await done).toEqual({ code: null, stdout: '', stderr: 'stuck\n' });
});
