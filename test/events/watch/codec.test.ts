import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeEntry, encodeEntry } from '../../../lib/events/watch/codec.ts';

const known = { key: 'a/b', uid: 'u' };
const handled = { type: 'handled', resourceVersion: '7' };
const retry = { failures: 2, at: 5, state: '7 ' };

test.each([
  [{ version: '' }, { phase: { type: 'pending' } }],
  [
    { version: '', due: 9 },
    { phase: { type: 'finalizing' }, dueAt: 9 },
  ],
  [
    { version: '7', due: 9, labels: 'a=b' },
    { phase: handled, dueAt: 9, labels: 'a=b' },
  ],
  [
    { version: '7', print: '=?' },
    { phase: handled, fingerprint: { type: 'text', value: '?' } },
  ],
  [
    { version: '7', print: '#ab', owned: 'cd' },
    { phase: handled, fingerprint: { type: 'digest', value: 'ab' }, owned: { type: 'digest', value: 'cd' } },
  ],
  [
    { version: '7', print: '?', owned: '?' },
    { phase: handled, fingerprint: { type: 'unknown' }, owned: { type: 'unknown' } },
  ],
  [
    { version: '', earlier: [{ uid: 'v', print: '=' }] },
    { phase: { type: 'pending' }, predecessors: [{ uid: 'v', fingerprint: { type: 'text', value: '' } }] },
  ],
  [
    { version: '7', retry: { ...retry, holds: true } },
    { phase: handled, retry: { ...retry, blocks: true } },
  ],
])('format 1 stores %j', (stored, entry) => {
  expect(decodeEntry({ ...known, ...stored })).toEqual({ ...known, ...entry });
  expect(encodeEntry({ ...known, ...entry })).toEqual({ ...known, ...stored });
});

test('any text of a fingerprint survives being stored', () => {
  fc.assert(
    fc.property(fc.string({ unit: fc.constantFrom('=', '#', '?', 'a') }), (value) => {
      const entry = { ...known, phase: handled, fingerprint: { type: 'text', value } };
      expect(decodeEntry(JSON.parse(JSON.stringify(encodeEntry(entry))))).toEqual(entry);
    }),
  );
});
