import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { sourceOf, writeProject } from '../../../lib/cli/write-project.ts';
import { loadSettings } from '../../../lib/core/settings/load.ts';
import { podless } from '../../support/cli.ts';
import { scratchFolder, writeFiles } from '../../support/project.ts';

test.each([
  ['shop', 'shop'],
  ['My Café_2', 'my-cafe-2'],
  ['2027', 'app'],
  ['no', 'no'],
])('the folder %s gives a project named %s', (folder, name) => {
  const { directory } = writeProject(join(scratchFolder(), folder));
  expect(loadSettings(directory).settings.name).toBe(name);
});

test("init keeps a new repository's own files, and replaces nothing", async () => {
  const cwd = writeFiles(scratchFolder(), { 'README.md': 'mine' });
  expect(await podless(['init', '--name', 'shop'], { cwd })).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('npm test'),
  });
  expect(readFileSync(join(cwd, 'README.md'), 'utf8')).toBe('mine');
  expect(readdirSync(cwd)).toContain('.gitignore');
  expect(await podless(['init'], { cwd })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('already holds package.json'),
  });
});

test('a name that cannot be used writes nothing', () => {
  const directory = scratchFolder();
  expect(() => writeProject(directory, 'Shop!')).toThrow('--name');
  expect(readdirSync(directory)).toEqual([]);
});

test.each([
  ['https://registry.example/podless/-/podless-1.2.3.tgz', '^1.2.3'],
  ['https://example.com/builds/podless.tgz', 'https://example.com/builds/podless.tgz'],
  ['git+ssh://git@example.com/podless.git#abc', 'git+ssh://git@example.com/podless.git#abc'],
  ['git+https://user:token@example.com/podless.git#abc', 'git+https://example.com/podless.git#abc'],
  ['file:builds/podless.tgz', 'file:HERE/builds/podless.tgz'],
])('a podless that came from %s is depended on as %s', (resolved, expected) => {
  const record = JSON.stringify({ packages: { 'node_modules/podless': { resolved } } });
  const folder = writeFiles(scratchFolder(), { 'node_modules/.package-lock.json': record });
  expect(sourceOf(join(folder, 'node_modules/podless'), '1.2.3')).toBe(expected.replace('HERE', folder));
});
