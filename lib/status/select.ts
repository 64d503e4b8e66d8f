import pMap from 'p-map';
import { sortedUnique } from '../core/text.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { hasCode } from '../kube/errors.ts';
import { type AnyObject, groupKind } from '../kube/objects.ts';
import type { LabelRequirement, LabelSelector } from '../kube/selectors.ts';
import { type Selection, selectionIndex } from './selection-index.ts';

export interface Selecting<T> {
  resource: Resource;
  selections: T[];
  metadataOnly: boolean;
  /** Called page by page, so that no more than a page of whole objects is held. */
  onMatch(object: AnyObject, selections: T[]): void | Promise<void>;
  onFailure(error: unknown, selections: T[]): void;
}

export const concurrency = 8;
/** Beyond this, one list of the whole cluster is quicker than one for each namespace. */
const maxNamespaceLists = 8;
const maxQueryValues = 100;

/** The narrowest selector that every one of the selections implies. */
function commonSelector(selections: Selection[]): LabelSelector {
  const demandsOf = ({ requirements }: Selection): LabelRequirement[] =>
    requirements.filter(({ operator }) => operator === 'In' || operator === 'Exists');
  const keys = sortedUnique(demandsOf(selections[0] as Selection).map(({ key }) => key));
  const matchExpressions = keys.flatMap((key): LabelRequirement[] => {
    const demands = selections.map((selection) => demandsOf(selection).find((demand) => demand.key === key));
    if (demands.includes(undefined)) return [];
    const values = sortedUnique(demands.flatMap((demand) => demand?.values ?? []));
    const byValue = values.length <= maxQueryValues && demands.every((demand) => demand?.operator === 'In');
    return [byValue ? { key, operator: 'In', values } : { key, operator: 'Exists' }];
  });
  return { matchExpressions };
}

/** Serves many selections of one kind with few lists. */
export async function select<T extends Selection>(client: KubeClient, selecting: Selecting<T>): Promise<void> {
  const { resource, selections, onMatch, onFailure } = selecting;
  const isSecret = groupKind(resource) === 'Secret';
  const matching = selectionIndex(selections);

  async function list(served: T[], namespace?: string): Promise<void> {
    const options = { namespace, labels: commonSelector(served), metadataOnly: selecting.metadataOnly || isSecret };
    for await (const { items } of client.pages(resource, options)) {
      const pending = (items as AnyObject[]).flatMap((object) => {
        // Tools copy a Secret's values into annotations of their own.
        if (isSecret) object.metadata.annotations = undefined;
        const matched = matching(object.metadata);
        return matched.length > 0 ? { object, matched } : [];
      });
      await pMap(pending, ({ object, matched }) => onMatch(object, matched), { concurrency });
    }
  }

  const pairs = selections.flatMap((selection) => selection.namespaces.map((namespace) => ({ namespace, selection })));
  const byNamespace = Map.groupBy(pairs, ({ namespace }) => namespace);
  if (!resource.namespaced || byNamespace.size > maxNamespaceLists) {
    try {
      return await list(selections);
    } catch (error) {
      // Whoever may not list the whole cluster may still list some of its namespaces.
      if (!(resource.namespaced && hasCode(error, 403))) return onFailure(error, selections);
    }
  }
  await pMap(
    byNamespace,
    ([namespace, wanted]) => {
      const served = wanted.map(({ selection }) => selection);
      return list(served, namespace).catch((error) => onFailure(error, served));
    },
    { concurrency },
  );
}
