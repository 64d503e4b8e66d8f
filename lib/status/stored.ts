import { type Health, isHealthy } from '../health/index.ts';
import { groupOf } from '../kube/objects.ts';
import { type ComponentStatus, isApplication } from './application.ts';
import type { ApplicationHealth } from './roll-up.ts';

export const valueAnnotation = 'kappnav.status.value';
export const flyoverAnnotation = 'kappnav.status.flyover';
export const translationAnnotation = 'kappnav.status.flyover.nls';
/** Holds `Details`, which the page needs and the Application's schema has no field for. */
export const detailsAnnotation = 'podless.dev/status-details';

export interface Details {
  format: 1;
  rank: number;
  /** The reasons of the worst components, by `link`. */
  reasons: Record<string, string>;
}

// With the longest names and reasons, these keep the status under 500 KiB and the annotations under 128 KiB.
const maxStoredComponents = 500;
const maxStoredReasons = 30;

/** kAppNav's console takes the first item of the translation as a message key, and falls back on the flyover. */
export const healthAnnotations = ({ status, reason }: Health): Record<string, string> => ({
  [valueAnnotation]: status,
  [flyoverAnnotation]: reason,
  [translationAnnotation]: JSON.stringify(['podless.status.flyover', reason]),
});

const summaryOf = ({ ready, components, reason }: ApplicationHealth): string =>
  `${ready}/${components.length} ready: ${reason}`;

export function storedAnnotations(health: ApplicationHealth): Record<string, string> {
  const { status, rank, components } = health;
  const explained = components
    .filter((component) => !isHealthy(component.status) && !isApplication(component.resource))
    .slice(0, maxStoredReasons);
  const details: Details = { format: 1, rank, reasons: Object.fromEntries(explained.map((c) => [c.link, c.reason])) };
  return { ...healthAnnotations({ status, reason: summaryOf(health) }), [detailsAnnotation]: JSON.stringify(details) };
}

export const storedComponents = ({ components }: ApplicationHealth): ComponentStatus[] =>
  components.slice(0, maxStoredComponents).map(({ resource, name, link, status }) => ({
    group: groupOf(resource.apiVersion),
    kind: resource.kind,
    name,
    link,
    status,
  }));
