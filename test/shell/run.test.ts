import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Deadline } from '../../lib/core/deadline.ts';
import { programPath } from '../../lib/shell/config/programs.ts';
import { applyFilter } from '../../lib/shell/run/jq.ts';
import { jsonValues } from '../../lib/shell/run/json-stream.ts';
import { readMetrics } from '../../lib/shell/run/metrics.ts';
import { OutputLog } from '../../lib/shell/run/output.ts';
import { runCommand } from '../../lib/shell/run/process.ts';
import { RateLimit } from '../../lib/shell/run/rate-limit.ts';
import { relocate } from '../../lib/shell/run/relocate.ts';
import { patched } from '../../lib/shell/run/responses.ts';
import { start } from '../support/cli.ts';
import { configMap } from '../support/objects.ts';
import { root, scratchFolder, writeFiles } from '../support/project.ts';
import { recordingLog } from '../support/run.ts';
import { isAlive } from './support.ts';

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
      import { runCommand } from '${root}/lib/shell/run/process.ts';
      import { Workspace } from '${root}/lib/shell/run/workspace.ts';
      const { hooks: cwd, environment: env } = new Workspace({ hooks: '${hooks}', library: '${root}/shell', programs: [] });
      await runCommand({ path: cwd + '/hook', cwd, env, deadline: new Deadline(), onOutput: (_, text) => console.log(text) });`;
    const { child } = start(process.execPath, ['--input-type=module', '-e', code]);
    const [pid, folder] = (await once(child.stdout, 'data'))[0].trim().split(' ');
    expect([isAlive(pid), existsSync(folder)]).toEqual([true, true]);
    child.kill('SIGKILL');
    await expect.poll(() => [isAlive(pid), existsSync(folder)]).toEqual([false, false]);
  });
});

describe('output', () => {
  function logged(chunks, secrets = []) {
    const { log, records } = recordingLog();
    const output = new OutputLog(log, secrets);
    for (const chunk of chunks) output.write('stdout', chunk);
    output.close();
    return records;
  }
  const secret = (value) => ({ apiVersion: 'v1', kind: 'Secret', data: { key: btoa(value) } });

  test('gives the same records however it is cut into chunks', async () => {
    await fc.assert(
      fc.property(fc.array(fc.string({ unit: fc.constantFrom('a', ' ', '\n', '\r\n') })), (chunks) => {
        expect(logged(chunks)).toEqual(logged([chunks.join('')]));
      }),
    );
  });

  test('is bounded in lines', () => {
    const records = logged(['line\n'.repeat(50_000)]);
    expect([records.length, records.at(-1).message]).toEqual([10_001, expect.stringMatching(/the rest is not logged/)]);
  });

  test("a hook's JSON cannot pass for a metric or another hook's record", () => {
    expect(logged(['{"msg": "hi", "hook": "other", "_aws": {}}'])).toEqual([
      { level: 'info', message: 'hi', fields: { hook: 'other', _aws: {} } },
    ]);
  });

  test.each([
    ['short', 'hunter22'],
    ['longer than a line may be', 'hunter22'.repeat(10_000)],
    ['of several lines', 'first-line-of-the-key\nsecond-line-of-the-key\n'],
  ])("a Secret's value is masked, decoded or not: %s", (_, value) => {
    const records = logged([`${btoa(value)}\n`, value], [secret(value)]);
    expect(new Set(records.map(({ message }) => message))).toEqual(new Set(['***']));
  });
});

describe('paths of the image', () => {
  const moved = (text) => relocate(text, '/R', new Set(['common', 'a.sh']));

  test.each([
    'source @/shell_lib.sh',
    '. "@/hooks/common/fn.sh"',
    'for f in @/frameworks/shell/*.sh',
    'cd @/hooks',
    'x=$(@/hooks/a.sh)',
    'source @/hooks/$name',
    'dir=${DIR:-@/hooks}',
    'PATH=$PATH:@/hooks/common',
    "sys.path.append('@/hooks/common')",
    'source $FRAMEWORK_DIR/shell_lib.sh "$FRAMEWORK_DIR"/shell_lib.sh ${X}/hooks/a.sh',
    'curl https://example.com/hooks/a.sh "$URL"/hooks/a.sh /hooks/unknown /hooksmith',
    'mountPath: /hooks',
    '{"path": "/hooks"}',
  ])('%s', (marked) => {
    expect(moved(marked.replaceAll('@', ''))).toBe(marked.replaceAll('@', '/R'));
  });
});

describe('what hooks write', () => {
  test('JSON objects are read back whatever stands between them', async () => {
    const values = fc.array(
      fc.dictionary(fc.string(), fc.oneof(fc.string(), fc.array(fc.constantFrom('}', '\\', '"')))),
    );
    await fc.assert(
      fc.property(values, fc.constantFrom('', '\n', ' \r\n'), fc.constantFrom(0, 2), (list, between, indent) => {
        const read = [...jsonValues(list.map((value) => JSON.stringify(value, null, indent)).join(between))];
        expect(JSON.stringify(read)).toBe(JSON.stringify(list));
      }),
    );
  });

  const metricsIn = (...operations) => {
    const { log, records } = recordingLog();
    const samples = readMetrics(operations.map((each) => JSON.stringify(each)).join('\n'), log);
    return [...samples.map(({ name, action, value }) => `${name} ${action} ${value}`), ...records.map((r) => r.level)];
  };

  test('metrics take shorthands, expire drops a group, and an unknown action is skipped', () => {
    expect(
      metricsIn(
        { name: 'a', add: 0 },
        { name: 'b', set: 2, group: 'g' },
        { group: 'g', action: 'expire' },
        { name: 'c', action: 'observe', value: 3, buckets: [1, 5] },
        { name: 'd', action: 'double', value: 1 },
      ),
    ).toEqual(['a add 0', 'c observe 3', 'warn']);
  });

  test.each([
    [{ action: 'add', value: 1 }, /metric 1: "add" needs a name and a value/],
    [{ name: 'a', set: '1' }, /metric 1: set: expected number/],
    [{ name: '_aws', set: 1 }, /reserved/],
    [{ name: 'a', action: 'observe', value: 1 }, /needs buckets/],
  ])('the metric %j is refused', (operation, message) => {
    expect(() => metricsIn(operation)).toThrow(message);
  });
});

describe('jqFilter', () => {
  const objects = ['1', 'x', '3'].map((n) => configMap(`c${n}`, 'default', { n }));

  test.each([
    ['empty', null],
    ['.data.n', '1'],
    ['.data.n, .kind', ['1', 'ConfigMap']],
    ['[]', []],
    ['def twice: . + .; .data.n | twice # a comment', '11'],
    ['.metadata.name | test("^C"; "i")', true],
    ['"a\\nb" | debug', 'a\nb'],
  ])('%s gives %j', async (filter, result) => {
    expect((await applyFilter(filter, objects))[0]).toEqual(result);
  });

  test('keeps every digit of a long integer', async () => {
    expect(await applyFilter('.n', [{ metadata: {}, n: 9007199254740993n }])).toEqual([9007199254740993n]);
  });

  test.each(['.data.n | tonumber', '.data.n | if . == "x" then halt_error else tonumber end'])(
    'an error costs only its own object: %s',
    async (filter) => {
      const [first, failed, last] = await applyFilter(filter, objects);
      expect([first, failed.message, last]).toEqual([1, expect.stringMatching(/failed on ConfigMap default\/cx/), 3]);
    },
  );

  test("an error does not quote a Secret's value", async () => {
    const [{ message }] = await applyFilter('.data.n | tonumber', [{ ...objects[1], kind: 'Secret' }]);
    expect(message).toBe('jqFilter failed on Secret default/cx');
  });

  test('one that never ends is stopped, and jq works afterwards', async () => {
    await expect(applyFilter('until(false; .)', objects)).rejects.toThrow(/jqFilter.*5.0 s/);
    expect(await applyFilter('.data.n', objects)).toEqual(['1', 'x', '3']);
  });
});

test('the rate limit lets a burst through, makes the rest wait, and takes no turn from one that cannot', async () => {
  const limit = new RateLimit({ intervalMs: 300, burst: 2 });
  const startedAt = Date.now();
  await Promise.all([1, 2].map(() => limit.turn(new Deadline(1))));
  const late = limit.turn(new Deadline(1));
  const waiting = Promise.all([1, 2].map(() => limit.turn(new Deadline(800))));
  await expect(late).rejects.toThrow(/executionMinInterval/);
  await waiting;
  expect(Date.now() - startedAt).toBeGreaterThanOrEqual(595);
});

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

test('a patch whose `from` is not text is refused by name', () => {
  const patch = btoa(JSON.stringify([{ op: 'copy', path: '/a', from: { toString: 1 } }]));
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };
  expect(() => patched(object, patch)).toThrow('not a base64 JSON Patch: 0.from: expected string');
});
