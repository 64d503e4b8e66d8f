import * as fc from 'fast-check';
import { expect, it } from 'vitest';
import { members, printKeys, removeField, union } from '../../lib/apply/managed-fields.ts';

const key = fc.constantFrom('f:a', 'f:b', 'k:{"name":"x"}');
const { set } = fc.letrec((tie) => ({
  set: fc.dictionary(key, fc.oneof({ maxDepth: 3 }, fc.constant({}), tie('set'), tie('member')), {
    minKeys: 1,
    noNullPrototype: true,
  }),
  member: tie('set').map((below) => ({ ...below, '.': {} })),
}));
const listed = (fields) => new Set([...members(fields)].map(printKeys));

it('unites sets of fields, members with children too', async () => {
  await fc.assert(
    fc.property(set, set, (a, b) => {
      expect(listed(union(a, b))).toEqual(listed(a).union(listed(b)));
    }),
  );
});

it('prints each kind of key as the API server does', () => {
  expect(printKeys(['f:spec', 'f:a.b', 'k:{"port":80,"protocol":"TCP"}', 'v:"x"', 'i:2'])).toBe(
    '.spec.a.b[port=80,protocol="TCP"][="x"][2]',
  );
});

it('removes the item whose key fits exactly before one that leaves it to a default', () => {
  const spec = { ports: [{ port: 53 }, { port: 53, protocol: 'UDP' }], finalizers: ['a', 'b'] };
  removeField(spec, ['f:ports', 'k:{"port":53,"protocol":"UDP"}']);
  removeField(spec, ['f:finalizers', 'v:"a"']);
  removeField(spec, ['f:absent', 'f:ports']);
  expect(spec).toEqual({ ports: [{ port: 53 }], finalizers: ['b'] });
});
