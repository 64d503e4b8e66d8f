import { deny, validate } from 'podless';
import { Pod } from 'podless/kinds';
import { admit } from 'podless/testing';
import { expect, test } from 'vitest';
import { loadProject } from '../../lib/project/load.ts';
import { pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';

test('a record of hooks gives one for each key, but for those that are exported by themselves', async () => {
  const { found, warnings } = await loadProject(
    writeProject({
      'podless.yaml': { name: 'test', admission: { modes: { 'rules.b': 'warn' } } },
      'hooks/team.ts': `import { validate } from 'podless'; import { Pod } from 'podless/kinds';
        const hook = (options = {}) => validate(Pod, options, () => {});
        export const alone = hook();
        export const rules = { a: hook(), b: hook(), c: hook({ name: 'own' }), alone, limit: 3, none: null };
        export const settings = { get token() { throw new Error('not at build time'); } };
        export default { d: hook() };`,
    }),
  );
  expect(found.map(({ hook, member }) => [hook.name, member])).toEqual([
    ['alone', undefined],
    ['rules.a', 'a'],
    ['rules.b', 'b'],
    ['own', 'c'],
    ['team.d', 'd'],
  ]);
  expect(warnings).toEqual([]);
});

test('podless/testing gives them the same names', async () => {
  const rules = { a: validate(Pod, () => deny('no')) };
  expect((await admit({ rules }, pod('web'))).findings).toMatchObject([{ hook: 'rules.a' }]);
});
