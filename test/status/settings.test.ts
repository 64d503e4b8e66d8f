import { expect, test } from 'vitest';
import { testSettings } from '../support/run.ts';

test.each([
  [{ precedence: ['Problem', 'Normal'] }, 'lacks the unknown value, "Unknown"'],
  [{ precedence: ['Unknown', 'Normal', 'Unknown'] }, '"Unknown" stands twice'],
  [{ precedence: ['Unknown', ''] }, 'short names'],
  [{ unknown: 'Normal' }, 'cannot be Normal'],
  [{ namespaces: ['Shop'] }, 'the name of a namespace'],
  [{ groups: ['*'] }, 'includes Secrets'],
])('the settings %j are refused', (status, message) => {
  expect(() => testSettings({ status })).toThrow(message);
});
