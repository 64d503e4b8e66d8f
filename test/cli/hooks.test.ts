import { expect, test } from 'vitest';
import { imports, twoSteps, widgets, withHooks } from '../project/fixtures.ts';
import { podless } from '../support/cli.ts';

test('podless hooks lists by type in run order, with conversion paths and a warning for a missing way back', async () => {
  const directory = withHooks(
    `export const zebra = validate(Pod, allow), apple = validate(Pod, { mode: 'warn' }, allow); ${twoSteps} export const helper = 1;`,
    {
      ...widgets,
      'hooks/b/first.ts': `${imports} export default validate(Pod, { order: -1 }, allow); export const m = mutate(Pod, allow);`,
      'hooks/a.test.ts': 'throw 1',
    },
  );
  const { code, stdout, stderr } = await podless(['hooks', '--project', directory, '--json']);
  const { hooks, conversions } = JSON.parse(stdout);
  expect(code).toBe(0);
  expect(hooks.map(({ name }) => name)).toEqual(['m', 'first', 'zebra', 'apple', 'a', 'b']);
  expect(conversions).toContainEqual({
    kind: 'Widget.example.com',
    from: 'example.com/v1',
    to: 'example.com/v3',
    hooks: ['a', 'b'],
  });
  expect(stderr).toContain('warning: hooks/a.ts: no way back from example.com/v3');
  expect((await podless(['hooks', '--project', directory])).stdout).toMatch(
    /apple +CREATE,UPDATE Pod +warn +hooks\/a\.ts/,
  );
});

test.each([
  [['hooks', '--nonsense']],
  [['hoks']],
  [['hooks', '--project', '/nonexistent']],
  [['dev', '--context', 'prod']],
])('podless %j exits with 2', async (args) => {
  expect(await podless(args)).toMatchObject({ code: 2, stderr: expect.stringContaining('error:') });
});
