import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { describeRule, grantsOf, rulesOf, without } from '../../lib/rbac/grants.ts';

const optional = (...values) => fc.constantFrom(undefined, ...values);
const grants = fc.array(
  fc.record({
    verb: fc.constantFrom('get', 'list', 'patch'),
    group: fc.constantFrom('', 'apps'),
    resource: fc.constantFrom('pods', 'pods/status', 'secrets'),
    name: optional('a', 'b'),
    namespace: optional('x', 'y'),
  }),
  { maxLength: 60, size: 'max' },
);

it('joining grants into rules neither adds nor loses a permission', async () => {
  await fc.assert(
    fc.property(grants, (given) => {
      const again = grantsOf(rulesOf(given));
      expect(without(given, again)).toEqual([]);
      for (const grant of again) expect(given).toContainEqual(grant);
    }),
  );
});

it('the rules do not depend on order or repeats', async () => {
  await fc.assert(
    fc.property(grants, (given) => void expect(rulesOf([...given, ...given].reverse())).toEqual(rulesOf(given))),
  );
});

it('a grant for one name or namespace does not cover the others', () => {
  const all = { verb: 'get', group: '', resource: 'secrets' };
  const narrow = [
    { ...all, name: 'a' },
    { ...all, namespace: 'x' },
  ];
  expect(without([all], narrow)).toEqual([all]);
  expect(without(narrow, [all])).toEqual([]);
});

it('a rule reads as kubectl names resources', () => {
  const rule = { apiGroups: ['apps'], resources: ['deployments/scale'], verbs: ['get'], namespace: 'shop' };
  expect(describeRule({ ...rule, resourceNames: [...'abcde'] })).toBe(
    'get on deployments.apps/scale named a, b, c and 2 more in shop',
  );
});
