import { join } from 'node:path';
import { admit } from 'podless/testing';
import { expect, test } from 'vitest';
import { patchBetween } from '../../../lib/admission/patch.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { cases, existing } from './corpus/cases.ts';

const project = await loadProject(join(import.meta.dirname, 'corpus'));
const hookNamed = (name) => project.hooks.find((hook) => hook.name === name);

test('every policy has its cases', () => {
  expect(cases.map(({ name }) => name).sort()).toEqual(project.hooks.map(({ name }) => name).sort());
});

test.each(cases)(
  '$name reacts to its violating objects, and not to its compliant one',
  async ({ name, compliant, violating, request }) => {
    const hook = hookNamed(name);
    const options = { ...request, objects: existing, values: project.settings.values };
    const reacts = async (object) => {
      const [result, idle] = await Promise.all(
        [hook, { ...hook, run() {} }].map((each) => admit(each, object, options)),
      );
      expect(result.findings.filter(({ failed }) => failed)).toEqual([]);
      return result.findings.length + patchBetween(idle.object, result.object).length > 0;
    };
    expect(await Promise.all([compliant, ...violating].map(reacts))).toEqual([false, ...violating.map(() => true)]);
  },
);
