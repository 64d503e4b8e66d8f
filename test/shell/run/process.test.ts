import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Deadline } from '../../../lib/core/deadline.ts';
import { runCommand } from '../../../lib/shell/run/process.ts';
import { start } from '../../support/cli.ts';
import { root, scratchFolder, writeFiles } from '../../support/project.ts';
import { isAlive } from '../support.ts';

describe('a process', () => {
  function run(body, deadline = new Deadline(60_000)) {
    const cwd = writeFiles(scratchFolder(), { hook: `#!/bin/bash\n${body}` });
    const output = { stdout: '', stderr: '' };
    const onOutput = (stream, text) => {
      output[stream] += text;
    };
    return { output, done: runCommand({ path: join(cwd, 'hook'), cwd, env: process.env, deadline, onOutput }) };
  }
  const pidsIn = (text) => text.trim().split('\n').map(Number);

  test('may write to /dev/stdout and /dev/stderr by name', async () => {
    const { output, done } = run('set -e; echo a; echo b >/dev/stdout; echo c >/dev/stderr; echo d | tee /dev/stderr');
    expect(await done).toBeUndefined();
    expect(output).toEqual({ stdout: 'a\nb\nd\n', stderr: 'c\nd\n' });
  });

  test.each([
    ['exit 7', 'exited with status 7'],
    ['kill -KILL $$', 'exited with status 137'],
    ['kill 0', 'was ended by SIGTERM'],
  ])('%s is a failure', async (body, failure) => {
    expect(await run(body).done).toBe(failure);
  });

  test('is killed at its deadline with its children, even those that left its group', async () => {
    const children = ['sleep 99', 'timeout 99 sleep 99', 'setsid sleep 99'].map((child) => `${child} & echo $!`);
    const { output, done } = run(`trap '' TERM; ${children.join('; ')}; echo $$; wait`, new Deadline(2000));
    await expect(done).rejects.toThrow(/^was killed at its deadline/);
    expect(pidsIn(output.stdout)).toHaveLength(4);
    await expect.poll(() => pidsIn(output.stdout).filter(isAlive)).toEqual([]);
  });

  test('is not held up by what it leaves running, which ends with it', async () => {
    const { output, done } = run('sleep 99 & echo $!; sleep 99 >/dev/null 2>&1 & echo $!');
    expect(await done).toBeUndefined();
    await expect.poll(() => pidsIn(output.stdout).map(isAlive)).toEqual([false, false]);
  });

  test('and its files go when the function is killed', async () => {
    const hooks = writeFiles(scratchFolder(), { hook: '#!/bin/sh\nsleep 99 & echo $! $PWD; wait' });
    const code = `
      import { Deadline } from '${root}/lib/core/deadline.ts';
      import { Workspace } from '${root}/lib/shell/run/workspace.ts';
      const workspace = new Workspace({ hooks: '${hooks}', library: '${root}/shell', programs: [] });
      await workspace.run({ path: workspace.hooks + '/hook', cwd: workspace.hooks, env: {}, deadline: new Deadline(), onOutput: (_, text) => console.log(text) });`;
    const { child } = start(process.execPath, ['--input-type=module', '-e', code]);
    const [pid, folder] = (await once(child.stdout, 'data'))[0].trim().split(' ');
    expect([isAlive(pid), existsSync(folder)]).toEqual([true, true]);
    child.kill('SIGKILL');
    await expect.poll(() => [isAlive(pid), existsSync(folder)]).toEqual([false, false]);
  });
});
