import { InputError } from '../../core/errors.ts';
import { suggestion } from '../../core/schema-check.ts';
import { sortedUnique } from '../../core/text.ts';
import type { SourcedCrd } from '../../kube/crd-files.ts';
import { RestMapper } from '../../kube/rest-mapper.ts';
import type { FieldRequirement, LabelSelector } from '../../kube/selectors.ts';
import type { Selection } from '../run/script.ts';
import type { KubernetesConfig } from './config.ts';

/** An empty list of names selects everything. */
const namesIn = (selector?: { matchNames: string[] }): string[] | undefined =>
  selector?.matchNames.length ? sortedUnique(selector.matchNames) : undefined;

/** Sets both keys, so that an empty selector is not mistaken for a map of labels. */
export const selectorOf = (given?: LabelSelector): LabelSelector | undefined =>
  given && { matchLabels: {}, matchExpressions: [], ...given };

const nameOf = ({ name }: KubernetesConfig): string => name ?? 'kubernetes';

export function selectionOf(binding: KubernetesConfig, crds: SourcedCrd[]): Selection {
  const kind = RestMapper.of(crds).findByName(binding) ?? { apiVersion: binding.apiVersion ?? '', kind: binding.kind };
  const namespace = kind.namespaced === false ? undefined : binding.namespace;
  const fields = binding.fieldSelector?.matchExpressions.map(
    ({ field, operator, value }): FieldRequirement => ({ field, value, operator: /!|Not/.test(operator) ? '!=' : '=' }),
  );
  return {
    name: nameOf(binding),
    kind,
    filter: {
      namespaces: namespace?.labelSelector ? undefined : namesIn(namespace?.nameSelector),
      namespaceSelector: selectorOf(namespace?.labelSelector),
      names: namesIn(binding.nameSelector),
      labels: selectorOf(binding.labelSelector),
      fields: fields?.length ? fields : undefined,
    },
    jqFilter: binding.jqFilter,
    keepObjects: binding.keepFullObjectsInMemory,
  };
}

export interface SnapshotOptions {
  group?: string;
  includeSnapshotsFrom?: string[];
}

/** The indexes of the `kubernetes` bindings whose snapshots a binding gets. */
export function snapshotsOf(
  { group, includeSnapshotsFrom = [] }: SnapshotOptions,
  all: KubernetesConfig[],
  where: string,
): number[] {
  const names = all.map(nameOf);
  for (const name of includeSnapshotsFrom) {
    const count = names.filter((other) => other === name).length;
    if (count === 1) continue;
    const fault = count
      ? `${count} kubernetes bindings are named "${name}"`
      : `no kubernetes binding is named "${name}"${suggestion(name, names)}`;
    throw new InputError(`${where}: includeSnapshotsFrom: ${fault}`);
  }
  return all.flatMap((binding, index) =>
    includeSnapshotsFrom.includes(nameOf(binding)) || (group !== undefined && binding.group === group) ? [index] : [],
  );
}
