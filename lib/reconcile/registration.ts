import {
  admissionRoutes,
  applyPause,
  callThroughApiServer,
  canaryUrl,
  configurationKinds,
  configurationName,
  type DesiredRegistration,
  probe,
  register,
  registerWake,
  wakeName,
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
import { hooksOfType } from '../hooks/index.ts';
import { CustomResourceDefinition } from '../kube/kinds.ts';
import type { AnyKind } from '../kube/objects.ts';
import { readPause } from '../kube/pause.ts';
import { recordEvent } from '../kube/record-event.ts';
import type { Run } from '../kube/run.ts';

/** The error of each webhook function that did not answer its probe. */
export type ProbeFailures = Partial<Record<WebhookFunction, string>>;

/** Probes each webhook function that has hooks. */
export async function probeRoutes(
  { settings, log }: Run,
  { endpoint, hooks }: DesiredRegistration,
): Promise<ProbeFailures> {
  const probeFailures: ProbeFailures = {};
  const routes = webhookFunctions.filter((route) => hooksOfType(hooks, route).length > 0);
  await Promise.all(
    routes.map((route) =>
      probe(canaryUrl(endpoint, route, settings), endpoint.caBundle).catch((error) => {
        probeFailures[route] = messageOf(error);
      }),
    ),
  );
  if (routes.length > 0) log.metrics({ name: 'CanaryFailures', value: Object.keys(probeFailures).length });
  return probeFailures;
}

/** Runs one step. A failure is recorded as an Event and returned, so that it blocks no other step. */
async function runStep(run: Run, kind: AnyKind, name: string, step: () => Promise<void>): Promise<string[]> {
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

/** Registers the admission webhooks, and returns the failures. If a probe failed, only the pause is updated. */
export async function registerWebhooks(
  run: Run,
  registration: DesiredRegistration,
  probeFailures: ProbeFailures,
): Promise<string[]> {
  const { client, settings } = run;
  const failures = admissionRoutes.map((route) =>
    runStep(run, configurationKinds[route], configurationName(settings.name), async () => {
      if (!probeFailures[route]) return register(run, route, registration);
      await applyPause(client, settings.name, await readPause(client, settings.name));
      throw new Error(probeFailures[route]);
    }),
  );
  return (await Promise.all(failures)).flat();
}

/** Sets or removes the webhooks that call `wake`, and returns the failures. */
export const registerWaking = (run: Run, registration: DesiredRegistration, isDeployed: boolean): Promise<string[]> =>
  runStep(run, configurationKinds.validate, wakeName(run.settings.name), () =>
    registerWake(run, registration, isDeployed),
  );

/** Sets or removes each CRD's conversion webhook, and returns the failures. */
export async function registerConverters(
  run: Run,
  { endpoint, hooks }: DesiredRegistration,
  probeFailures: ProbeFailures,
): Promise<string[]> {
  const [names, registered] = await Promise.all([convertedCrdNames(run.client, hooks), crdsUsingConverter(run)]);
  let called: Promise<void> | undefined;
  const callOnce = (): Promise<void> => {
    called ??= callThroughApiServer(run, 'convert', endpoint);
    return called;
  };
  const additions = names.map((name) =>
    runStep(run, CustomResourceDefinition, name, async () => {
      if (probeFailures.convert) throw new Error(probeFailures.convert);
      await pointAtConverter(run, name, conversionOf(endpoint, run.settings, name), callOnce);
    }),
  );
  const removals = registered
    .filter(({ metadata }) => !names.includes(metadata.name))
    .map((crd) => runStep(run, CustomResourceDefinition, crd.metadata.name, () => unregisterCrd(run, crd, false)));
  return (await Promise.all([...additions, ...removals])).flat();
}
