import { deny, validate } from 'podless';
import { ConfigMap, Secret } from 'podless/kinds';
import { admit } from 'podless/testing';
import { expect, test } from 'vitest';
import { configMap } from '../support/objects.ts';

const secret = (name, password) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace: 'default' },
  data: { password: btoa(password) },
});

async function denial(object, message) {
  const hook = validate([ConfigMap, Secret], { reads: [Secret] }, async ({ object, kube }) => {
    const { data } = await kube.get(Secret, { name: 'db', namespace: 'default' });
    return deny(message(object, atob(data.password)));
  });
  return (await admit(hook, object, { objects: [secret('db', 'hunter"2')] })).denials[0];
}

test('a right guess at a Secret is echoed just as a wrong one is', async () => {
  const guesses = configMap('a', 'default', { right: 'hunter"2', wrong: 'hunter"3' });
  expect(await denial(guesses, ({ data }) => `${data.right} ${data.wrong}`)).toBe('hunter"2 hunter"3');
  expect(await denial(guesses, ({ data }) => JSON.stringify(data))).toBe(JSON.stringify(guesses.data));
});

test('a value that the request does not hold is masked, and so is that of the Secret under review', async () => {
  expect(await denial(configMap('a'), (_, password) => `is not ${password}`)).toBe('is not ***');
  expect(await denial(secret('b', 'hunter"2'), ({ data }) => `is ${atob(data.password)}`)).toBe('is ***');
});
