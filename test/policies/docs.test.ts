import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import * as policies from 'podless/policies';
import { admit } from 'podless/testing';
import { expect, test } from 'vitest';
import { ProjectPrefilters } from '../../lib/build/prefilters.ts';
import { loadProject } from '../../lib/project/load.ts';
import { configMap, deployment, pod } from '../support/objects.ts';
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

test('the sample for exclude leaves out the namespaces that it names, and no others', async () => {
  const hooks = await hooksOf(samplesOf('kyverno-gatekeeper.md').find((sample) => sample.includes('NotIn')));
  const allowed = async (namespace) =>
    (await admit(hooks, pod('web', namespace, { securityContext: { privileged: true } }))).allowed;
  expect([await allowed('logging'), await allowed('shop')]).toEqual([true, false]);
});

test('no mutator or guard in the samples is always called', async () => {
  const code = samplesOf('policies.md').filter((sample) => /secureDefaults|deleteAfter/.test(sample));
  const project = await loadProject(writeProject({ 'hooks/a.ts': code[0], 'hooks/b.ts': code[1] }));
  const calls = (await ProjectPrefilters.load(project)).calls(project.settings);
  expect(Object.fromEntries([...calls].map(([name, each]) => [name, each.calls]))).toEqual({
    secure: 'when-needed',
    requests: 'when-needed',
    digests: 'some-paths',
    'previews.guard': 'some-paths',
  });
});
