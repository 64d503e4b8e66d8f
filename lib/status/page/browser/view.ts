/** What the reader has chosen to see. It lives in the URL's fragment, so a reload or a shared link shows the same. */
import { isHealthy } from '../../../health/status.ts';
import type { ApplicationView, ClusterReport, ComponentView } from '../../report.ts';

/** `open` has an entry for each open row. The other keys are the names of the filters, and `rows`. */
export const currentView = (): URLSearchParams => new URLSearchParams(location.hash.slice(1));

export const idOf = ({ namespace, name }: { namespace?: string; name: string }): string =>
  namespace ? `${namespace}/${name}` : name;

const textOf = (item: ApplicationView | ComponentView): string =>
  ['kind' in item ? item.kind : '', idOf(item), item.status, item.reason].join(' ');

export const isFiltered = (view: URLSearchParams): boolean =>
  ['namespace', 'status', 'unhealthy', 'text'].some((name) => view.get(name)?.trim());

const typedText = (view: URLSearchParams): string => view.get('text')?.trim().toLowerCase() ?? '';

const isExactly = (text: string, { namespace, status }: ApplicationView): boolean =>
  namespace === text || status.toLowerCase() === text;

/** Text that is exactly a namespace or a status selects by that. */
export const selectsExactly = (view: URLSearchParams, everywhere: ApplicationView[]): boolean =>
  everywhere.some((each) => isExactly(typedText(view), each));

/** Any other text must have all its words in a row or below it. */
function textMatcher(view: URLSearchParams, everywhere: ApplicationView[]): (application: ApplicationView) => boolean {
  const text = typedText(view);
  if (!text) return () => true;
  if (selectsExactly(view, everywhere))
    return (application) => isExactly(text, application) || application.name === text;
  const words = text.split(/\s+/);
  return (application) => {
    const all = [application, ...application.components].map(textOf).join(' ').toLowerCase();
    return words.every((word) => all.includes(word));
  };
}

/** The Applications of one cluster that pass the filters, nested ones included. `everywhere` is those of all clusters. */
export function matching(
  view: URLSearchParams,
  report: ClusterReport,
  everywhere: ApplicationView[],
): ApplicationView[] {
  const [namespace, status] = [view.get('namespace'), view.get('status')];
  return report.applications
    .filter((each) => (!namespace || each.namespace === namespace) && (!status || each.status === status))
    .filter((each) => !(view.get('unhealthy') && isHealthy(each.status)))
    .filter(textMatcher(view, everywhere));
}
