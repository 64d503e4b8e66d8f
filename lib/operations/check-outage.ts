/** Which writes would fail while the functions are down, going by the live webhooks. */
import { admissionRoutes, type Configuration, readRegistration } from '../admission/registration/index.ts';
import { prefilterName, withheldAnnotation } from '../admission/registration/prefilters.ts';
import { pausedCondition, templateCondition, type Webhook } from '../admission/registration/webhooks.ts';
import { type HookCalls, ProjectPrefilters } from '../build/prefilters.ts';
import { sortedUnique } from '../core/text.ts';
import { type CheckInput, type Finding, ok, warning } from './finding.ts';
import { hooksOfWebhook } from './pause.ts';

const hasCondition = ({ matchConditions = [] }: Webhook, wanted: string): boolean =>
  matchConditions.some(({ name }) => name === wanted);

/** Subresources are named only if the webhook has nothing else, as in `pods/exec`. */
function resourcesOf({ rules = [] }: Webhook): string {
  const paths = sortedUnique(rules.flatMap(({ resources = [] }) => resources));
  return paths.filter((path) => !path.includes('/') || !paths.includes(path.split('/')[0] ?? '')).join(', ');
}

function effectOf(webhook: Webhook, calls?: Map<string, HookCalls>): string {
  const [resources, hooks] = [resourcesOf(webhook), hooksOfWebhook(webhook)];
  if (!hasCondition(webhook, prefilterName)) return `${resources}: every request for ${hooks.join(', ')} fails`;
  if (!calls) return `${resources}: requests fail unless the webhook's prefilter passes them`;
  const uncertain = hooks.filter((name) => calls.get(name)?.calls !== 'when-needed');
  if (uncertain.length > 0) return `${resources}: compliant requests fail too where they need ${uncertain.join(', ')}`;
  const caveat = hasCondition(webhook, templateCondition.name)
    ? ', unless a Pod mutator would edit the template, or a rule reads what only the Pod will have'
    : '';
  return `${resources}: compliant requests pass${caveat}`;
}

function withheldOf(route: string, { metadata }: Configuration): Finding[] {
  const reasons: Record<string, string> = JSON.parse(metadata.annotations?.[withheldAnnotation] ?? '{}');
  return Object.entries(reasons).map(([name, reason]) => {
    const [cause, fix = 'set prefilter: false on its hooks to accept that'] = reason.split(/; (?=[^;]*$)/);
    return warning(`the ${route} webhook ${name} is always called: ${cause}`, fix);
  });
}

export async function checkOutage({ run: { client, settings }, project }: CheckInput): Promise<Finding[]> {
  const live = await readRegistration(client, settings.name);
  const blocking = Object.values(live)
    .flatMap((configuration) => configuration?.webhooks ?? [])
    .filter((webhook) => webhook.failurePolicy === 'Fail' && !hasCondition(webhook, pausedCondition.name));
  const calls = project && blocking.length > 0 ? (await ProjectPrefilters.load(project)).calls(settings) : undefined;
  const effects = sortedUnique(blocking.map((webhook) => effectOf(webhook, calls)));
  return [
    ok(
      effects.length > 0
        ? ['if the functions were down:', ...effects].join('\n')
        : 'no admission webhook would block a write',
    ),
    ...admissionRoutes.flatMap((route) => (live[route] ? withheldOf(route, live[route]) : [])),
  ];
}
