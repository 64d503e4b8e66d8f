import assert from 'node:assert/strict';
import { test } from 'node:test';
import type { Container } from 'podless/kinds';
import { admit } from 'podless/testing';
import * as policies from '../hooks/policies.ts';

/** The hooks that object to a Pod with this container. */
async function objectionsTo(container: Omit<Container, 'name'>): Promise<string[]> {
  const pod = {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: 'web' },
    spec: { containers: [{ name: 'web', ...container }] },
  };
  const { findings } = await admit(policies, pod);
  return findings.map(({ hook }) => hook);
}

test('accepts an image with a version', async () => {
  assert.deepEqual(await objectionsTo({ image: 'nginx:1.29' }), []);
});

for (const image of ['nginx', 'nginx:latest']) {
  test(`objects to ${image}`, async () => {
    assert.deepEqual(await objectionsTo({ image }), ['pinned']);
  });
}

test('objects to a privileged container', async () => {
  const container = { image: 'nginx:1.29', securityContext: { privileged: true } };
  assert.deepEqual(await objectionsTo(container), ['pss.privileged']);
});
