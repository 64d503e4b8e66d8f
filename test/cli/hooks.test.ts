import { expect, test } from 'vitest';
import { imports, twoSteps, widgets, withHooks } from '../project/fixtures.ts';
import { podless } from '../support/cli.ts';
import { writeProject } from '../support/project.ts';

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

test('podless hooks says when each function is called and why, and --cel prints the conditions', async () => {
  const directory = writeProject({
    'hooks/a.ts': `import { deny, validate } from 'podless'; import { ConfigMap, Secret, Service } from 'podless/kinds';
      export const pure = validate(Service, ({ object }) => object.spec.type === 'NodePort' ? deny('no') : undefined);
      export const lookup = validate(ConfigMap, { reads: [Service] }, async ({ object, kube }) => {
        if (!object.data?.service) return;
        if ((await kube.list(Service)).length === 0) return deny('no');
      });
      export const off = validate(Secret, { prefilter: false }, () => {});`,
  });
  const hooks = async (...flags) => (await podless(['hooks', '--project', directory, ...flags])).stdout;
  expect(await hooks()).toMatch(
    /pure +only when it has something to say\n +lookup +on some paths\n +hooks\/a.ts:5: .+\n +off +always\n.*prefilter: false/,
  );
  const { webhooks } = JSON.parse(await hooks('--cel', '--json'));
  expect(webhooks.map(({ hooks, condition }) => [hooks, condition])).toEqual([
    [['pure'], expect.stringContaining('NodePort')],
    [['lookup'], expect.stringContaining('service')],
    [['off'], null],
  ]);
});

test.each([
  [['hooks', '--nonsense']],
  [['hoks']],
  [['hooks', '--project', '/nonexistent']],
  [['dev', '--context', 'prod']],
])('podless %j exits with 2', async (args) => {
  expect(await podless(args)).toMatchObject({ code: 2, stderr: expect.stringContaining('error:') });
});
