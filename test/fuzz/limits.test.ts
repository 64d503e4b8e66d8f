/** Input past a limit is refused by the real command, in a heap far smaller than what the input stands for. */
import { truncateSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { maxFileBytes } from '../../lib/core/text-file.ts';
import { exec, podless } from '../support/cli.ts';
import { root, writeProject } from '../support/project.ts';

const env = { NODE_OPTIONS: '--max-old-space-size=256' };
const nested = (depth, inside = '') => '['.repeat(depth) + inside + ']'.repeat(depth);
const chain = (length, link) =>
  ['l0: &l0 { a: 1 }', ...Array.from({ length }, (_, at) => `l${at + 1}: &l${at + 1} ${link(`*l${at}`)}`)].join('\n');

const refusal = (message) => ({ code: 2, stdout: '', stderr: expect.stringMatching(message) });

const tooMuch = [
  ['nested brackets', `a: ${nested(5_000_000)}`, 'nesting'],
  ['nested blocks', `a:\n${'- '.repeat(5_000_000)}a`, 'nesting'],
  ['aliases of aliases', chain(30, (alias) => `[${Array(9).fill(alias)}]`), 'aliases expand'],
  ['merges of merges', chain(30, (alias) => `{ <<: [${Array(9).fill(alias)}] }`), 'aliases expand'],
  ['nesting through aliases', chain(20, (alias) => nested(150, alias)), 'nesting'],
];

test.each(tooMuch)('%s, in a file to check', async (_what, text, message) => {
  const cwd = writeProject({ 'a.yaml': text });
  expect(await podless(['check', 'a.yaml'], { cwd, env })).toEqual(refusal(`^error: a.yaml:\\d+:\\d+: ${message}`));
});

test.each([
  ['podless.yaml', 'hooks'],
  ['crds/a.yaml', 'hooks'],
  ['manifests/a.yaml', 'diff'],
])('aliases and size, in %s', async (file, command) => {
  const cwd = writeProject({ [file]: tooMuch[2][1] });
  expect(await podless([command], { cwd, env })).toEqual(refusal(`^error: ${file}:\\d+:\\d+: aliases expand`));
  truncateSync(join(cwd, file), 2 ** 32);
  expect(await podless([command], { cwd, env })).toEqual(refusal(`^error: ${file}: .* over 64 MiB`));
});

test.each(['-', '/dev/stdin'])('a pipe that is too long, read as %s', async (path) => {
  const script = `head -c ${16 * maxFileBytes} /dev/zero | "$@" check ${path}`;
  const args = ['-c', script, 'sh', process.execPath, join(root, 'lib/cli/main.ts')];
  expect(await exec('sh', args, { cwd: writeProject({}), env })).toEqual(refusal('over 64 MiB'));
});
