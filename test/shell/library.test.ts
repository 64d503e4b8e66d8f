import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { programPath } from '../../lib/shell/config/programs.ts';
import { start } from '../support/cli.ts';
import { root, scratchFolder, writeFiles } from '../support/project.ts';

describe('the shell library', () => {
  async function library(contexts, body) {
    const cwd = writeFiles(scratchFolder(), {
      'context.json': JSON.stringify(contexts),
      hook: `#!/bin/bash\nsource ${root}/shell/shell_lib.sh\n${body}\nhook::run "$@"`,
    });
    const PATH = `${join(await programPath('jq', 'local'), '..')}:${process.env.PATH}`;
    return start(join(cwd, 'hook'), [], { cwd, env: { PATH, BINDING_CONTEXT_PATH: 'context.json' } }).done;
  }
  const defining = (...names) => names.map((name) => `function ${name}() { echo '${name}'; }`).join('\n');
  const event = (watchEvent, binding = 'b') => ({ binding, type: 'Event', watchEvent });

  test('calls the most specific handler for each context', async () => {
    const conversion = { binding: 'c', type: 'Conversion', fromVersion: 'a.io/v1', toVersion: 'v2' };
    const cases = [
      [{ binding: 'onStartup' }, '__on_startup'],
      [{ binding: 'b', type: 'Synchronization' }, '__on_kubernetes::b::synchronization'],
      [event('Added'), '__on_kubernetes::b::added'],
      [event('Modified'), '__on_kubernetes::b::added_or_modified'],
      [event('Deleted'), '__on_kubernetes::b'],
      [{ binding: 'b', type: 'Group', groupName: 'g' }, '__on_group::g'],
      [{ binding: 's', type: 'Schedule' }, '__on_schedule::s'],
      [{ binding: 'v.a.io', type: 'Validating' }, '__on_validating::v.a.io'],
      [{ binding: 'm.a.io', type: 'Mutating' }, '__on_mutating::m.a.io'],
      [conversion, '__on_conversion::c::a.io.v1::v2'],
      [{ ...conversion, toVersion: 'v3' }, '__on_conversion::c'],
      [event('Added', 'two echo words *'), '__main__'],
    ];
    const handlers = cases.map(([, name]) => name);
    const contexts = cases.map(([context]) => context);
    expect(await library(contexts, defining(...handlers))).toEqual({
      code: 0,
      stdout: `${handlers.join('\n')}\n`,
      stderr: '',
    });
  });

  test('a failed command ends the handler and the run, with a traceback', async () => {
    const body = 'function __main__() { echo "$BINDING_CONTEXT_CURRENT_INDEX"; false; echo unreached; }';
    const { code, stdout, stderr } = await library([event('Added'), event('Added')], body);
    expect([code, stdout]).toEqual([1, '0\n']);
    expect(stderr).toMatch(/^status 1 from: false\n {2}in __main__ at .*hook:3\n/);
    expect(stderr.match(/^status/gm)).toHaveLength(1);
  });

  test('a context with no handler is a failure', async () => {
    expect(await library([event('Deleted')], '')).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/no handler/),
    });
  });

  test('reads the current context by path', async () => {
    const object = { 'a.b/c': ['x'], 'with-hyphen': 'y', 0: 'zero', yes: true, no: false, none: null };
    const checks = [
      ['context::get "objects.0.\'a.b/c\'.0"', 'x'],
      ['context::get objects.0.with-hyphen', 'y'],
      ['context::get objects.0.0', 'zero'],
      ['context::get objects.1.absent', 'null'],
      ['context::get --required absent 2>/dev/null || echo $?', '1'],
      ['context::get --required objects.0.no', 'false'],
      ['context::has objects.0.none && ! context::has objects.0.absent && echo ok', 'ok'],
      ['context::is_true objects.0.yes && ! context::is_true objects.0.no && echo ok', 'ok'],
      ['context::is_false objects.0.no && context::is_null objects.0.none && echo ok', 'ok'],
      ['context::jq -r --arg a b ".binding + \\$a"', 'secondb'],
      ['context::global::jq length', '2'],
    ];
    const body = `function __on_startup() { :; }\nfunction __main__() {\n${checks.map(([line]) => line).join('\n')}\n}`;
    const { stdout } = await library(
      [{ binding: 'onStartup' }, { ...event('Added', 'second'), objects: [object] }],
      body,
    );
    expect(stdout.trim().split('\n')).toEqual(checks.map(([, printed]) => printed));
  });
});
