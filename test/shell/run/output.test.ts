import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { noteSecrets } from '../../../lib/hooks/secrets.ts';
import { OutputLog } from '../../../lib/shell/run/output.ts';
import { recordingLog } from '../../support/run.ts';

describe('output', () => {
  function logged(chunks, secrets = []) {
    const { log, records } = recordingLog();
    noteSecrets(secrets);
    const output = new OutputLog(log);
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
