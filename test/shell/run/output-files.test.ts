import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { jsonValues, patched } from '../../../lib/shell/run/output-files.ts';

test('JSON objects are read back whatever whitespace separates them', async () => {
  const values = fc.array(fc.dictionary(fc.string(), fc.oneof(fc.string(), fc.array(fc.constantFrom('}', '\\', '"')))));
  await fc.assert(
    fc.property(values, fc.constantFrom('', '\n', ' \r\n'), fc.constantFrom(0, 2), (list, between, indent) => {
      const read = [...jsonValues(list.map((value) => JSON.stringify(value, null, indent)).join(between))];
      expect(JSON.stringify(read)).toBe(JSON.stringify(list));
    }),
  );
});

test('a patch whose `from` is not text is refused by name', () => {
  const patch = btoa(JSON.stringify([{ op: 'copy', path: '/a', from: { toString: 1 } }]));
  const object = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' } };
  expect(() => patched(object, patch)).toThrow('not a base64 JSON Patch: 0.from: expected string');
});
