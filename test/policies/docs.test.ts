import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as policies from 'podless/policies';
import { admit } from 'podless/testing';
import { expect, test } from 'vitest';
import { loadProject } from '../../lib/project/load.ts';
import { configMap, deployment } from '../support/objects.ts';
import { root, writeProject } from '../support/project.ts';

const pageOf = (name) => readFileSync(join(root, 'docs', name), 'utf8');
const samplesOf = (name) => [...pageOf(name).matchAll(/^```ts\n(.*?)^```/gms)].map(([, code]) => code);
const hooksOf = async (code) => (await loadProject(writeProject({ 'hooks/sample.ts': code }))).hooks;

test('the page of policies names everything that the library exports', () => {
  expect(Object.keys(policies).filter((name) => !pageOf('policies.md').includes(`\`${name}`))).toEqual([]);
});

test.each(samplesOf('policies.md').map((code, index) => [index + 1, code]))('its sample %d builds', async (_, code) => {
  expect((await hooksOf(code)).length).toBeGreaterThanOrEqual(code.match(/^export /gm).length);
});

test('the samples for Kyverno and Gatekeeper users do what the page says', async () => {
  const hooks = (await Promise.all(samplesOf('kyverno-gatekeeper.md').map(hooksOf))).flat();
  const objects = [configMap('teams', 'platform', { shop: '' })];
  function review(team, replicas) {
    const web = deployment('web', 'dev', {}, { labels: { team } });
    return admit(hooks, { ...web, spec: { ...web.spec, replicas } }, { objects });
  }
  expect(await review('shop', 3)).toMatchObject({
    denials: [],
    object: { metadata: { labels: { tier: 'standard' } } },
  });
  expect((await review('blog', 4)).denials.sort()).toEqual(['at most 3 replicas', 'there is no team blog']);
});
