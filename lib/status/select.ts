import pMap from 'p-map';
import { sortedUnique } from '../core/text.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { hasCode } from '../kube/errors.ts';
import { type AnyObject, groupKind, type ObjectMeta } from '../kube/objects.ts';
import { type LabelRequirement, type LabelSelector, labelMatcher } from '../kube/selectors.ts';

/** A label selector and the namespaces that it applies in. Cluster-scoped objects match on labels alone. */
export interface Selection {
  namespaces: string[];
  requirements: LabelRequirement[];
}

const pairsOf = ({ key, values = [] }: LabelRequirement): string[] =>
  [...new Set(values)].map((value) => `${key}=${value}`);

/** Indexes selections by label, so that matching an object does not test every one of them. */
export function selectionIndex<T extends Selection>(selections: T[]): (metadata: ObjectMeta) => T[] {
  const equalitiesOf = ({ requirements }: T): string[][] =>
    requirements.filter((r) => r.operator === 'In').map(pairsOf);
  const uses = Map.groupBy(selections.flatMap(equalitiesOf).flat(), (pair) => pair);
  const frequency = (labelPairs: string[]): number =>
    labelPairs.reduce((sum, pair) => sum + (uses.get(pair)?.length ?? 0), 0);

  // Each selection is indexed under its rarest key=value pairs, or under '' if it requires no value.
  const entries = selections.flatMap((selection) => {
    const entry = { selection, matches: labelMatcher({ matchExpressions: selection.requirements }) };
    const [labelPairs = ['']] = equalitiesOf(selection).sort((a, b) => frequency(a) - frequency(b));
    return ['', ...selection.namespaces].flatMap((namespace) =>
      labelPairs.map((pair) => ({ ...entry, namespace, pair })),
    );
  });
  const index = Map.groupBy(entries, ({ namespace, pair }) => `${namespace} ${pair}`);

  return ({ namespace = '', labels }) => {
    const found: T[] = [];
    const search = (pair: string): void => {
      for (const { selection, matches } of index.get(`${namespace} ${pair}`) ?? []) {
        if (matches(labels)) found.push(selection);
      }
    };
    search('');
    for (const key in labels) search(`${key}=${labels[key]}`);
    return found;
  };
}

interface SelectOptions<T> {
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
export const maxQueryValues = 100;

/** The narrowest selector that every one of the selections implies. */
function commonSelector(selections: Selection[]): LabelSelector {
  const positiveRequirements = ({ requirements }: Selection): LabelRequirement[] =>
    requirements.filter(({ operator }) => operator === 'In' || operator === 'Exists');
  const keys = sortedUnique(positiveRequirements(selections[0] as Selection).map(({ key }) => key));
  const matchExpressions = keys.flatMap((key): LabelRequirement[] => {
    const onKey = selections.map((selection) =>
      positiveRequirements(selection).find((requirement) => requirement.key === key),
    );
    if (onKey.includes(undefined)) return [];
    const values = sortedUnique(onKey.flatMap((requirement) => requirement?.values ?? []));
    const byValue = values.length <= maxQueryValues && onKey.every((requirement) => requirement?.operator === 'In');
    return [byValue ? { key, operator: 'In', values } : { key, operator: 'Exists' }];
  });
  return { matchExpressions };
}

/** Finds the objects of one kind for many selections, sharing list requests between them. */
export async function listMatching<T extends Selection>(client: KubeClient, query: SelectOptions<T>): Promise<void> {
  const { resource, selections, onMatch, onFailure } = query;
  const isSecret = groupKind(resource) === 'Secret';
  const matching = selectionIndex(selections);

  async function list(served: T[], namespace?: string): Promise<void> {
    const options = { namespace, labels: commonSelector(served), metadataOnly: query.metadataOnly || isSecret };
    for await (const { items } of client.pages(resource, options)) {
      const pending = (items as AnyObject[]).flatMap((object) => {
        // Tools such as kubectl apply copy a Secret's values into its annotations.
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
      // A user who may not list the whole cluster may still be allowed to list some namespaces.
      if (!(resource.namespaced && hasCode(error, 403))) return onFailure(error, selections);
    }
  }
  function listNamespace([namespace, wanted]: [string, typeof pairs]): Promise<void> {
    const served = wanted.map(({ selection }) => selection);
    return list(served, namespace).catch((error) => onFailure(error, served));
  }
  await pMap(byNamespace, listNamespace, { concurrency });
}
