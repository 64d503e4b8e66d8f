import { afterEach, expect, test, vi } from 'vitest';
import { PrefilterCompiler } from '../../lib/admission/prefilter/index.ts';
import { ProjectPrefilters } from '../../lib/build/prefilters.ts';
import { loadProject } from '../../lib/project/load.ts';
import { writeProject } from '../support/project.ts';

const project = await loadProject(
  writeProject({
    'hooks/a.ts': `import { deny, validate } from 'podless'; import { ConfigMap, Pod, Secret } from 'podless/kinds';
      const rule = ({ object }) => [object.metadata.name === 'bad' && deny('no')];
      export const maps = validate(ConfigMap, rule);
      export const pods = validate(Pod, { templates: 'off' }, rule);
      const matchConditions = ["!authorizer.group('').resource('secrets').check('list').allowed()"];
      export const secrets = validate(Secret, { matchConditions }, rule);`,
  }),
);
const { settings } = project;
const filtered = (prefilters) =>
  prefilters.webhooks(settings).flatMap(({ group, condition }) => (condition ? group.hooks[0].name : []));

afterEach(() => vi.restoreAllMocks());

test('a webhook whose matchConditions use the authorizer gets no prefilter, and says why', async () => {
  const prefilters = await ProjectPrefilters.load(project);
  expect(filtered(prefilters)).toEqual(['maps', 'pods']);
  expect(prefilters.calls(settings).get('secrets')).toMatchObject({
    calls: 'always',
    withheld: expect.stringContaining('authorizer'),
  });
  expect([...prefilters.warnings]).toEqual([]);
});

test('if the compiler cannot load, every hook is always called, with a warning', async () => {
  vi.spyOn(PrefilterCompiler, 'load').mockRejectedValue(new Error('broken'));
  const prefilters = await ProjectPrefilters.load(project);
  expect(prefilters.conditions(settings)).toEqual({});
  expect([...prefilters.calls(settings).values()].map(({ calls }) => calls)).toEqual(['always', 'always', 'always']);
  expect([...prefilters.warnings]).toEqual([expect.stringMatching(/always called for maps and 2 more.*broken/)]);
});

test('if it fails on one webhook, the others keep their prefilters', async () => {
  vi.spyOn(PrefilterCompiler.prototype, 'conditionFor').mockImplementationOnce(() => {
    throw new Error('broken');
  });
  const prefilters = await ProjectPrefilters.load(project);
  expect(filtered(prefilters)).toEqual(['pods']);
  expect([...prefilters.warnings]).toEqual([expect.stringMatching(/always called for maps,.*broken/)]);
});

test('a mutator is reported as always called if a later one is, unless it is never reinvoked', async () => {
  const callsWith = async (options) => {
    const mutators = await loadProject(
      writeProject({
        'hooks/a.ts': `import { mutate } from 'podless'; import { Namespace, Pod } from 'podless/kinds';
          export const first = mutate(Pod, ${options}, ({ object }) => { object.spec.hostPID &&= false; });
          export const later = mutate(Pod, { failurePolicy: 'Ignore', reads: [Namespace] }, async ({ kube }) => {
            await kube.list(Namespace); });`,
      }),
    );
    return (await ProjectPrefilters.load(mutators)).calls(mutators.settings).get('first');
  };
  expect(await callsWith('{}')).toMatchObject({ calls: 'always', reasons: [{ line: 4 }] });
  expect(await callsWith("{ reinvocationPolicy: 'Never' }")).toMatchObject({ calls: 'when-needed' });
});
