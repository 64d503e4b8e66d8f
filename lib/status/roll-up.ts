import { compareText, sortedUnique } from '../core/text.ts';
import { type Health, isHealthy } from '../health/index.ts';
import type { Precedence } from '../health/precedence.ts';
import { oneLine } from '../health/status.ts';
import { objectPath } from '../kube/discovery.ts';
import { describeObject } from '../kube/objects.ts';
import { Application, idOf } from './application.ts';
import { innermostFirst } from './cycles.ts';
import type { Component, Node, Verdict } from './model.ts';

/** Where a status comes from: a component, or an Application's own fault. */
interface Cause extends Health {
  source: Component | Node;
}

const maxReasonLength = 1000;
const maxCycleNames = 5;

const describeSource = (source: Component | Node): string =>
  describeObject({ kind: 'resource' in source ? source.resource.kind : Application.kind, metadata: source });

const childrenOf = (node: Node): Node[] => (node.pinned ? [] : node.children);

const isDoubt = ({ source, status }: Cause, { unknown }: Precedence): boolean =>
  'faults' in source && status === unknown;

/** The strongest cause. Ties go by name, so that the order of the lists does not count. */
function strongest(causes: Cause[], precedence: Precedence): Cause {
  // However the precedence is set, what is healthy never hides what could not be read.
  const unread = causes.some((cause) => isDoubt(cause, precedence));
  const rank = ({ status }: Cause): number =>
    unread && isHealthy(status) ? Number.MAX_VALUE : precedence.rank(status);
  const text = ({ source, reason }: Cause): string => `${describeSource(source)}: ${reason}`;
  return causes.reduce((a, b) => ((rank(a) - rank(b) || compareText(text(a), text(b))) <= 0 ? a : b));
}

function ownCauses(node: Node, { unknown }: Precedence): Cause[] {
  if (node.pinned) return [{ ...node.pinned, source: node }];
  return [
    ...node.faults.map((reason) => ({ status: unknown, reason, source: node })),
    ...node.leaves.map((leaf) => ({ status: leaf.status, reason: leaf.reason, source: leaf })),
  ];
}

function describeCycle(group: Node[]): string[] {
  const names = sortedUnique(group.map(idOf));
  const more = names.length > maxCycleNames ? ` and ${names.length - maxCycleNames} more` : '';
  return names.length > 1 ? [`a cycle of Applications: ${names.slice(0, maxCycleNames).join(', ')}${more}`] : [];
}

function reasonOf(node: Node, { status, reason, source }: Cause, cycle: string[]): string {
  const cause = source === node ? reason : `${describeSource(source)}: ${reason}`;
  const lead = isHealthy(status) && !node.pinned ? 'all components are healthy' : cause;
  const rest = sortedUnique([...node.faults, ...node.notes]).filter((text) => text !== lead);
  return oneLine([lead, ...cycle, ...rest].join('; '), maxReasonLength);
}

/** Each Application takes the strongest status of all that it reaches. The result is worst first. */
export function rollUp(nodes: Node[], precedence: Precedence): Verdict[] {
  const causes = new Map<Node, Cause[]>();
  const asComponent = new Map<Node, Component>();
  for (const group of innermostFirst(nodes, childrenOf)) {
    const found = group.flatMap((node) => [
      ...ownCauses(node, precedence),
      ...childrenOf(node).flatMap((child) => causes.get(child) ?? []),
    ]);
    const empty = (source: Node): Cause => ({ status: precedence.unknown, reason: 'no component matches', source });
    const cause = strongest(found.length > 0 ? found : group.map(empty), precedence);
    // A doubt goes up too, since a parent may have something healthy that outranks `cause`.
    const doubts = found.filter((other) => isDoubt(other, precedence));
    const passedUp = doubts.length > 0 ? [cause, strongest(doubts, precedence)] : [cause];
    const cycle = describeCycle(group);
    for (const node of group) {
      const { name, namespace } = node;
      const link = objectPath(Application, name, namespace);
      const health = { status: cause.status, reason: reasonOf(node, cause, cycle) };
      causes.set(node, passedUp);
      asComponent.set(node, { resource: Application, link, name, namespace, ...health });
    }
  }

  const worstFirst = (a: Component, b: Component): number =>
    precedence.rank(a.status) - precedence.rank(b.status) || compareText(a.link, b.link);
  const verdicts = nodes.map((node): Verdict => {
    const { status, reason } = asComponent.get(node) as Component;
    const nested = node.children.map((child) => asComponent.get(child) as Component);
    const components = [...node.leaves, ...nested].sort(worstFirst);
    const ready = components.filter((component) => isHealthy(component.status)).length;
    return {
      namespace: node.namespace,
      name: node.name,
      status,
      reason,
      rank: precedence.rank(status),
      ready,
      components,
    };
  });
  return verdicts.sort(byRankAndName);
}

export const byRankAndName = (a: Pick<Verdict, 'rank' | 'namespace' | 'name'>, b: typeof a): number =>
  a.rank - b.rank || compareText(a.namespace, b.namespace) || compareText(a.name, b.name);
