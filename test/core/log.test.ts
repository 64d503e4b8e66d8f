import { expect, test } from 'vitest';
import { printRecord } from '../../lib/core/log.ts';
import { withoutSecretValues } from '../../lib/core/redact.ts';
import { routeUrl } from '../../lib/core/route-token.ts';
import { plain } from '../../lib/core/terminal.ts';

test('a record is one line, with no token and nothing of a Secret but its name', () => {
  const url = routeUrl({ url: 'https://x.example', secret: 's'.repeat(24) }, 'validate', 'prod');
  const secret = {
    apiVersion: 'v1',
    kind: 'Secret',
    metadata: { name: 's', annotations: { copy: 'hunter2' } },
    data: { k: 'hunter2' },
  };
  expect(printRecord({ message: `a\nb ${url}/hook`, nested: [secret], big: 2n ** 60n, error: new Error('why') })).toBe(
    '{"message":"a\\nb https://x.example/validate/prod/***/hook","nested":[{"kind":"Secret","name":"s","data":"***"}],"big":"1152921504606846976","error":"why"}',
  );
});

test('a field that cannot be printed loses only the fields', () => {
  const loop = {};
  loop.self = loop;
  expect(JSON.parse(printRecord({ level: 'info', message: 'kept', loop }))).toMatchObject({ message: 'kept' });
});

test("a Secret's values are masked in either encoding", () => {
  const secret = { data: { a: btoa('first-value') }, stringData: { b: 'second\nvalue' } };
  const text = `first-value ${btoa('first-value')} ${JSON.stringify('second\nvalue')} ${btoa('second\nvalue')}`;
  expect(withoutSecretValues(text, secret)).toBe('*** *** "***" ***');
});

test('values that overlap are both masked, and so is one line of a long value', () => {
  const secret = { stringData: { a: 'pass-key', b: 'key-of-the-shop', c: 'BEGIN\nMIIBOgIBAAJB\nEND' } };
  expect(withoutSecretValues('a pass-key-of-the-shop, MIIBOgIBAAJB.', secret)).toBe('a ***, ***.');
});

test('text for a terminal holds no control sequence', () => {
  expect(plain('a\u001b[2Jb\r\n\u009b')).toBe('a\\x1b[2Jb\\x0d\n\\x9b');
});
