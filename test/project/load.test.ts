import { describe, expect, test } from 'vitest';
import { InputError } from '../../lib/core/errors.ts';
import { loadProject } from '../../lib/project/load.ts';
import { crd } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { twoSteps, widgets, withHooks } from './fixtures.ts';

describe('the build fails, naming the file, on', () => {
  test.each([
    [
      'a misspelt option',
      'export const a = validate(Pod, { namespace: ["x"] }, allow);',
      'a: options: unknown key "namespace" (did you mean "namespaces"?)',
    ],
    ['a bad operation', 'export const a = mutate(Pod, { operations: ["PATCH"] }, allow);', 'a: options.operations.0: '],
    ['a bad kind', 'export const a = validate("Pod", allow);', 'a: targets.0: expected a kind'],
    ['missing code', 'export const a = validate(Pod, {});', 'a: run: expected a function'],
    ['a bad selector', 'export const a = validate(Pod, { labels: { app: "a b" } }, allow);', 'a: options.labels'],
    [
      'bad CEL',
      'export const a = validate(Pod, { matchConditions: ["object.("] }, allow);',
      'condition-1 is not valid CEL',
    ],
    [
      'a name used twice',
      'export const a = validate(Pod, allow), b = mutate(Pod, { name: "a" }, allow);',
      'the hook name a is already used',
    ],
    ['a hook exported twice', 'export const a = validate(Pod, allow), b = a;', 'b is exported twice'],
    ['a list of hooks', 'export const all = [validate(Pod, allow)];', 'all is a list of hooks'],
    ['a syntax error', 'export const = 1;', ':3:14: '],
    ['code that throws', 'throw new Error("no key");', 'failed while loading: no key'],
    [
      'a validator that writes its own kind',
      'export const a = validate(Pod, { writes: [Pod] }, allow);',
      'a would call itself (a → a)',
    ],
    [
      'hooks that call each other',
      'export const a = validate(Pod, { writes: [ConfigMap] }, allow), b = mutate(ConfigMap, { writes: [Pod] }, allow);',
      'would call itself (b → a → b)',
    ],
    [
      'a converter that reads its own kind',
      'export const a = convert(at("v1"), at("v2"), { reads: [at("v1")] }, { up: same });',
      'a would call itself',
    ],
    [
      'a misspelt way back',
      'export const a = convert(at("v1"), at("v2"), { up: same, dwon: same });',
      'unknown key "dwon"',
    ],
    [
      'two converters for one step',
      `${twoSteps} export const c = convert(at('v2'), at('v1'), { up: same });`,
      'as a in hooks/a.ts already does',
    ],
  ])('%s', async (_name, code, message) => {
    const error = await loadProject(withHooks(code)).catch((failure) => failure);
    expect(error).toBeInstanceOf(InputError);
    expect(error.message).toMatch(/^hooks\/a\.ts:/);
    expect(error.message).toContain(message);
  });

  test('a served version that cannot be reached', async () => {
    const directory = withHooks("export const a = convert(at('v1'), at('v2'), { up: same, down: same });", widgets);
    await expect(loadProject(directory)).rejects.toThrow('hooks/a.ts: Widget serves example.com/v3, but no chain');
  });

  test.each([
    [
      { ...crd('Old'), apiVersion: 'apiextensions.k8s.io/v1beta1' },
      'crds/a.yaml:1: apiVersion: expected apiextensions.k8s.io/v1',
    ],
    [[crd('Twice'), crd('Twice')], 'is already defined in crds/a.yaml:1'],
    [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'n' } }, 'crds/a.yaml:1: Namespace n is not a CRD'],
  ])('a bad CRD (%#)', async (content, message) => {
    await expect(loadProject(writeProject({ 'crds/a.yaml': content }))).rejects.toThrow(message);
  });
});

test('a hook that is not exported is warned of', async () => {
  const code = 'export const a = validate(Pod, allow); const forgotten = mutate(Pod, allow);';
  expect((await loadProject(withHooks(code))).warnings).toEqual([
    'hooks/a.ts: a mutate hook that it defines or imports is not exported, and so will never run',
  ]);
});

test('a hook may write its own kind where it is not called', async () => {
  const code =
    'export const a = validate(ConfigMap, { namespaces: ["a"], writes: [{ ...ConfigMap, namespace: "b" }] }, allow);';
  expect((await loadProject(withHooks(code))).warnings).toEqual([]);
});

test('podless.yaml must name hooks that exist', async () => {
  const files = { 'podless.yaml': { name: 'shop', admission: { modes: { noPriviliged: 'warn' } } } };
  await expect(loadProject(withHooks('export const noPrivileged = validate(Pod, allow);', files))).rejects.toThrow(
    '(did you mean "noPrivileged"?)',
  );
});
