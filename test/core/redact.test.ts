import { format } from 'node:util';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { SecretMasker, withoutSecretValues } from '../../lib/core/redact.ts';

const secret = (value) => ({ data: { key: Buffer.from(value).toString('base64') } });

test('a value is masked however it is commonly printed', async () => {
  const filler = fc.string({ unit: fc.constantFrom(...'ab "\'`\\/:@%é\t😀'), maxLength: 40 });
  await fc.assert(
    fc.property(filler, filler, (before, after) => {
      const value = `${before}MARK${after}`;
      const printed = [value, JSON.stringify({ value }), format({ value }), encodeURIComponent(value)];
      for (const text of printed) expect(withoutSecretValues(`<${text}>`, secret(value))).not.toContain('MARK');
    }),
    { seed: 1 },
  );
});

test('a value that was cut short is masked', () => {
  const value = Array.from({ length: 5000 }, (_, index) => index).join('x');
  expect(withoutSecretValues(format({ value }), secret(value))).toMatch(/value: '\*\*\*'\.\.\. \d+ more/);
});

test('a string inside a value that is JSON is masked', () => {
  const config = JSON.stringify({ auths: { 'ghcr.io': { password: 'hunter2' } } });
  expect(withoutSecretValues('log in with hunter2', secret(config))).toBe('log in with ***');
});

test('the password of a URL is masked by itself', () => {
  expect(withoutSecretValues('bad: hunter2', secret('postgres://app:hunter2@db/shop'))).toBe('bad: ***');
});

test.each(['a', 'ab', 'abc'])('a password is masked in the Basic header of the user %s', (user) => {
  const header = `Basic ${btoa(`${user}:correct-horse-battery`)}`;
  expect(withoutSecretValues(header, secret('correct-horse-battery'))).toMatch(/^Basic \w{4,8}\*\*\*[\w=]{0,4}$/);
});

test('values that overlap are masked whole', () => {
  const masker = new SecretMasker().add([secret('abcdef'), secret('defghi')]);
  expect(masker.mask('<abcdefghi>')).toBe('<***>');
});

test('past its capacity, a masker forgets what was used longest ago, but none of what it is being given', () => {
  const masker = new SecretMasker(40);
  const names = (prefix, count) => Array.from({ length: count }, (_, index) => `${prefix}-${index}`);
  masker.add(names('first', 9).map(secret));
  expect(masker.mask(names('first', 9).join())).not.toContain('first');
  masker.add([secret('second')]);
  expect(masker.mask('first-0 first-8 second')).toBe('first-0 *** ***');
});
