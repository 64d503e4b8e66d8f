import { compareText, sortedUnique } from '../core/text.ts';
import { oneLine } from '../health/conditions.ts';
import { type Health, isHealthy, type Precedence } from '../health/status.ts';
import { objectPath, type Resource } from '../kube/discovery.ts';
import { describeObject, type ObjectName } from '../kube/objects.ts';
import { Application, idOf } from './application.ts';
import { innermostFirst } from './cycles.ts';

/** A member of an Application, reduced to what status needs. Applications that select the same object share it. */
export interface Component extends ObjectName, Health {
  resource: Resource;
  /** Its path in the API. */
  link: string;
}

/** An Application in the graph of nested Applications, before the roll-up. */
export interface ApplicationNode extends Required<ObjectName> {
  /** Its components other than Applications. */
  leaves: Component[];
  children: ApplicationNode[];
  /** Why the list of components may be incomplete. With any of these, the status is unknown or worse. */
  errors: string[];
  /** Added to the reason, without changing the status. */
  notes: string[];
  /** A status of its own, which competes with those of its components. */
  own?: Health;
  /** Set by an annotation; it replaces the roll-up. */
  override?: Health;
}

/** An Application after the roll-up. */
export interface ApplicationHealth extends Required<ObjectName>, Health {
  /** Its place in the precedence; lower is worse. */
  rank: number;
  ready: number;
  /** Direct members, nested Applications included, worst first. */
  components: Component[];
}

/** Where a status comes from: a component, or an error on the Application itself. */
interface Cause extends Health {
  source: Component | ApplicationNode;
}

const maxReasonLength = 1000;
const maxCycleNames = 5;

const describeSource = (source: Component | ApplicationNode): string =>
  describeObject({ kind: 'resource' in source ? source.resource.kind : Application.kind, metadata: source });

const childrenOf = (node: ApplicationNode): ApplicationNode[] => (node.override ? [] : node.children);

const isUnknownApplication = ({ source, status }: Cause, { unknown }: Precedence): boolean =>
  'errors' in source && status === unknown;

/** Ties go by name, so that the result does not depend on the order of the lists. */
function worst(causes: Cause[], precedence: Precedence): Cause {
  // Under any precedence, a healthy component must not hide an Application whose components are unknown.
  const hasUnknown = causes.some((cause) => isUnknownApplication(cause, precedence));
  const rank = ({ status }: Cause): number =>
    hasUnknown && isHealthy(status) ? Number.MAX_VALUE : precedence.rank(status);
  const text = ({ source, reason }: Cause): string => `${describeSource(source)}: ${reason}`;
  return causes.reduce((a, b) => ((rank(a) - rank(b) || compareText(text(a), text(b))) <= 0 ? a : b));
}

function ownCauses(node: ApplicationNode, { unknown }: Precedence): Cause[] {
  if (node.override) return [{ ...node.override, source: node }];
  return [
    ...(node.own ? [{ ...node.own, source: node }] : []),
    ...node.errors.map((reason) => ({ status: unknown, reason, source: node })),
    ...node.leaves.map((leaf) => ({ status: leaf.status, reason: leaf.reason, source: leaf })),
  ];
}

function describeCycle(group: ApplicationNode[]): string[] {
  const names = sortedUnique(group.map(idOf));
  const more = names.length > maxCycleNames ? ` and ${names.length - maxCycleNames} more` : '';
  return names.length > 1 ? [`a cycle of Applications: ${names.slice(0, maxCycleNames).join(', ')}${more}`] : [];
}

function reasonOf(node: ApplicationNode, { status, reason, source }: Cause, cycle: string[]): string {
  const cause = source === node ? reason : `${describeSource(source)}: ${reason}`;
  const lead = isHealthy(status) && !node.override ? 'all components are healthy' : cause;
  const rest = sortedUnique([...node.errors, ...node.notes]).filter((text) => text !== lead);
  return oneLine([lead, ...cycle, ...rest].join('; '), maxReasonLength);
}

/** Gives each Application the worst status among its components, at any depth. The result is worst first. */
export function rollUp(nodes: ApplicationNode[], precedence: Precedence): ApplicationHealth[] {
  const causes = new Map<ApplicationNode, Cause[]>();
  const asComponent = new Map<ApplicationNode, Component>();
  for (const group of innermostFirst(nodes, childrenOf)) {
    const found = group.flatMap((node) => [
      ...ownCauses(node, precedence),
      ...childrenOf(node).flatMap((child) => causes.get(child) ?? []),
    ]);
    const empty = (source: ApplicationNode): Cause => ({
      status: precedence.unknown,
      reason: 'no component matches',
      source,
    });
    const cause = worst(found.length > 0 ? found : group.map(empty), precedence);
    // The parent gets the unknown cause too, since it may have a healthy component that outranks `cause`.
    const unknowns = found.filter((other) => isUnknownApplication(other, precedence));
    const passedUp = unknowns.length > 0 ? [cause, worst(unknowns, precedence)] : [cause];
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
  const applications = nodes.map((node): ApplicationHealth => {
    const { name, namespace } = node;
    const { status, reason } = asComponent.get(node) as Component;
    const nested = node.children.map((child) => asComponent.get(child) as Component);
    const components = [...node.leaves, ...nested].sort(worstFirst);
    const ready = components.filter((component) => isHealthy(component.status)).length;
    return { namespace, name, status, reason, rank: precedence.rank(status), ready, components };
  });
  return applications.sort(byRankAndName);
}

export const byRankAndName = (a: Pick<ApplicationHealth, 'rank' | 'namespace' | 'name'>, b: typeof a): number =>
  a.rank - b.rank || compareText(a.namespace, b.namespace) || compareText(a.name, b.name);
