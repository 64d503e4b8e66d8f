import {
  admissionRoutes,
  applyPause,
  callThroughApiServer,
  configurationKinds,
  configurationName,
  type DesiredRegistration,
  probe,
  register,
} from '../admission/registration/index.ts';
import {
  conversionOf,
  convertedCrdNames,
  crdsUsingConverter,
  pointAtConverter,
  unregisterCrd,
} from '../conversion/registration.ts';
import { messageOf } from '../core/errors.ts';
import { type WebhookFunction, webhookFunctions } from '../core/names.ts';
import { routeUrl } from '../core/route-token.ts';
import { hooksOfType } from '../hooks/index.ts';
import { CustomResourceDefinition } from '../kube/kinds.ts';
import type { AnyKind } from '../kube/objects.ts';
import { readPause } from '../kube/pause.ts';
import { recordEvent } from '../kube/record-event.ts';
import type { Run } from '../kube/run.ts';

/** Why each route that has hooks does not answer, if it does not. */
export type ProbeFailures = Partial<Record<WebhookFunction, string>>;

/** Sends each route that has hooks a dry-run review. */
export async function probeRoutes(
  { settings, log }: Run,
  { endpoint, hooks }: DesiredRegistration,
): Promise<ProbeFailures> {
  const probeFailures: ProbeFailures = {};
  const routes = webhookFunctions.filter((route) => hooksOfType(hooks, route).length > 0);
  await Promise.all(
    routes.map((route) =>
      probe(routeUrl(endpoint, route, settings.cluster.name), endpoint.caBundle).catch((error) => {
        probeFailures[route] = messageOf(error);
      }),
    ),
  );
  if (routes.length > 0) log.metrics({ name: 'CanaryFailures', value: Object.keys(probeFailures).length });
  return probeFailures;
}

/** Runs one step. Its failure becomes a Kubernetes Event and a line of the outcome, and blocks no other step. */
async function attempt(run: Run, kind: AnyKind, name: string, step: () => Promise<void>): Promise<string[]> {
  try {
    await step();
    return [];
  } catch (error) {
    const message = messageOf(error);
    const about = { apiVersion: kind.apiVersion, kind: kind.kind, metadata: { name } };
    await recordEvent(run.client, run.log, { about, type: 'Warning', reason: 'RegistrationFailed', message });
    return [`${kind.kind} ${name}: ${message}`];
  }
}

/** Gives the failures. A URL that does not answer is not registered, and what is there stays. */
export async function registerWebhooks(
  run: Run,
  registration: DesiredRegistration,
  probeFailures: ProbeFailures,
): Promise<string[]> {
  const { client, settings } = run;
  const failures = admissionRoutes.map((route) =>
    attempt(run, configurationKinds[route], configurationName(settings.name), async () => {
      if (!probeFailures[route]) return register(run, route, registration);
      await applyPause(client, settings.name, await readPause(client, settings.name));
      throw new Error(probeFailures[route]);
    }),
  );
  return (await Promise.all(failures)).flat();
}

/** Gives the failures. */
export async function registerConverters(
  run: Run,
  { endpoint, hooks }: DesiredRegistration,
  probeFailures: ProbeFailures,
): Promise<string[]> {
  const [names, hooked] = await Promise.all([convertedCrdNames(run.client, hooks), crdsUsingConverter(run)]);
  const conversion = conversionOf(endpoint, run.settings);
  let called: Promise<void> | undefined;
  const callOnce = (): Promise<void> => {
    called ??= callThroughApiServer(
      run,
      'validate',
      routeUrl(endpoint, 'convert', run.settings.cluster.name),
      endpoint.caBundle,
    );
    return called;
  };
  const pointing = names.map((name) =>
    attempt(run, CustomResourceDefinition, name, async () => {
      if (probeFailures.convert) throw new Error(probeFailures.convert);
      await pointAtConverter(run, name, conversion, callOnce);
    }),
  );
  const unhooking = hooked
    .filter(({ metadata }) => !names.includes(metadata.name))
    .map((crd) => attempt(run, CustomResourceDefinition, crd.metadata.name, () => unregisterCrd(run, crd, false)));
  return (await Promise.all([...pointing, ...unhooking])).flat();
}
