import type { SourcedCrd } from '../../kube/crd-files.ts';
import type { CustomResourceDefinition } from '../../kube/kinds.ts';
import { groupKind } from '../../kube/objects.ts';
import type { Hook } from '../index.ts';
import type { EvaluatedModule } from '../load/modules.ts';
import { crdOf, type DefinedVersion, type KindDefinition } from './crd.ts';
import { definitionOf } from './define-kind.ts';

const referencedKinds = (hook: Hook): unknown[] =>
  hook.type === 'watch' ? (hook.options.references ?? []).map(({ kind }) => kind) : [];

/** The hook's fields and options, flattened. Every kind that the hook names is among them. */
const valuesIn = (hook: Hook): unknown[] =>
  [...Object.values(hook), ...Object.values(hook.options), ...referencedKinds(hook)].flat();

function versionsByKind(modules: EvaluatedModule[], hooks: Hook[]): DefinedVersion[][] {
  const sources = [
    ...modules.map(({ file, exports }) => ({ file, values: Object.values(exports) })),
    ...hooks.map((hook) => ({ file: hook.file, values: valuesIn(hook) })),
  ];
  const found = new Map<KindDefinition, DefinedVersion>();
  for (const { file, values } of sources) {
    for (const definition of values.map(definitionOf)) {
      if (definition && !found.has(definition)) found.set(definition, { definition, file });
    }
  }
  return [...Map.groupBy(found.values(), ({ definition }) => groupKind(definition)).values()];
}

/** The CRDs of the kinds that `defineKind` made, and that a module exports or a hook names. */
export const definedCrds = (modules: EvaluatedModule[], hooks: Hook[]): SourcedCrd[] =>
  versionsByKind(modules, hooks).map((versions) => ({
    object: crdOf(versions),
    file: versions[0]?.file ?? '',
    line: 1,
  }));

export const definitionsNamedBy = (hooks: Hook[]): KindDefinition[] =>
  versionsByKind([], hooks)
    .flat()
    .map(({ definition }) => definition);

/** CRDs for unit tests. The hooks under test may not name a kind's storage version, so the first version stands in. */
export const crdsOfNamedKinds = (hooks: Hook[]): CustomResourceDefinition[] =>
  versionsByKind([], hooks).map((versions) =>
    crdOf(
      versions.map(({ definition, file }, index) => ({ file, definition: { ...definition, storage: index === 0 } })),
    ),
  );
