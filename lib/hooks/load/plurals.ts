import type { SourcedCrd } from '../../kube/crd-files.ts';
import * as builtIn from '../../kube/kinds.ts';
import { type AnyKind, groupKind } from '../../kube/objects.ts';
import { isWebhookRule } from '../admission.ts';
import type { Hook } from '../index.ts';

/** Fills in a kind's resource name and scope, where it is built in or one of the project's own. */
export function withPlural<K extends AnyKind>(kind: K, crds: SourcedCrd[]): K {
  const wanted = groupKind(kind);
  const spec = crds.find(({ object }) => `${object.spec.names.kind}.${object.spec.group}` === wanted)?.object.spec;
  const known = spec
    ? { plural: spec.names.plural, namespaced: spec.scope === 'Namespaced' }
    : Object.values<AnyKind>(builtIn).find((candidate) => groupKind(candidate) === wanted);
  return known ? { ...kind, plural: known.plural, namespaced: known.namespaced } : kind;
}

/** Admission rules and CRD names hold resources, not kinds. */
export function withKnownPlurals(hook: Hook, crds: SourcedCrd[]): Hook {
  if (hook.type === 'convert') return { ...hook, from: withPlural(hook.from, crds), to: withPlural(hook.to, crds) };
  if (hook.type !== 'validate' && hook.type !== 'mutate') return hook;
  return {
    ...hook,
    targets: hook.targets.map((target) => (isWebhookRule(target) ? target : withPlural(target, crds))),
  };
}
