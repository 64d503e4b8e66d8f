import { groupOf } from '../kube/objects.ts';
import { Application, applicationGroup, idOf } from './application.ts';
import { innermostFirst } from './cycles.ts';
import type { ApplicationView, ComponentView } from './report.ts';
import type { ApplicationHealth } from './roll-up.ts';

export const viewOf = ({ rank: _rank, components, ...fields }: ApplicationHealth): ApplicationView => ({
  ...fields,
  total: components.length,
  components: components.map(({ resource: { apiVersion, kind }, namespace, name, status, reason }) => {
    return { group: groupOf(apiVersion), kind, namespace, name, status, reason };
  }),
});

/** The view of a component that is itself an Application. */
export const nestedIn = (byId: Map<string, ApplicationView>, component: ComponentView): ApplicationView | undefined =>
  component.group === applicationGroup && component.kind === Application.kind ? byId.get(idOf(component)) : undefined;

export const indexViews = (views: ApplicationView[]): Map<string, ApplicationView> =>
  new Map(views.map((view) => [idOf(view), view]));

/** The roots of the trees: Applications that no other contains, and the first of each cycle that none contains. */
export function rootsOf(views: ApplicationView[]): ApplicationView[] {
  const byId = indexViews(views);
  const childrenOf = (view: ApplicationView): ApplicationView[] =>
    view.components.flatMap((component) => nestedIn(byId, component) ?? []);
  const place = new Map(views.map((view, index) => [view, index]));
  const contained = new Set<ApplicationView>();
  for (const group of innermostFirst(views, childrenOf)) {
    const [, ...others] = group.sort((a, b) => Number(place.get(a)) - Number(place.get(b)));
    const members = new Set(group);
    for (const view of [...others, ...group.flatMap(childrenOf).filter((child) => !members.has(child))])
      contained.add(view);
  }
  return views.filter((view) => !contained.has(view));
}
