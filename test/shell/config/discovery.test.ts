import { chmodSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadProject } from '../../../lib/project/load.ts';
import { writeProject } from '../../support/project.ts';
import { load, namesOf, startup } from './support.ts';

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
