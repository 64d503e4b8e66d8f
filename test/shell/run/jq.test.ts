import { describe, expect, test } from 'vitest';
import { applyFilter } from '../../../lib/shell/run/jq.ts';
import { configMap } from '../../support/objects.ts';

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
