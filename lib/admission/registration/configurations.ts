/** The project's two webhook configurations in a cluster. */
import { jsonEqual } from '../../core/json.ts';
import { projectLabel, stackAnnotation } from '../../core/names.ts';
import type { Endpoint } from '../../core/route-token.ts';
import { type HookInfo, hooksOfType } from '../../hooks/index.ts';
import { callsEndpoint } from '../../hooks/webhook-url.ts';
import { refuseTakeover } from '../../kube/claim.ts';
import type { KubeClient } from '../../kube/client.ts';
import { ignoring } from '../../kube/errors.ts';
import type { ObjectMeta } from '../../kube/objects.ts';
import { type Pause, readPause } from '../../kube/pause.ts';
import { retryOnConflict } from '../../kube/retry.ts';
import type { Run } from '../../kube/run.ts';
import { callThroughApiServer } from './canary.ts';
import { groupHooks } from './groups.ts';
import {
  clusterPrefilters,
  type Prefilter,
  type Prefilters,
  withheldAnnotation,
  withoutRefused,
  withPrefilters,
} from './prefilters.ts';
import {
  type AdmissionRoute,
  admissionRoutes,
  type Configuration,
  canaryName,
  configurationKinds,
  configurationName,
  wakeName,
} from './resources.ts';
import { servedRules } from './served-rules.ts';
import { webhooksOf, withPause } from './webhooks.ts';

export interface DesiredRegistration {
  stack: string;
  endpoint: Endpoint;
  hooks: HookInfo[];
  prefilters?: Prefilters;
}

export async function readRegistration(
  client: KubeClient,
  project: string,
): Promise<Partial<Record<AdmissionRoute, Configuration>>> {
  const target = { name: configurationName(project) };
  const [mutate, validate] = await Promise.all(
    admissionRoutes.map((route) => client.get(configurationKinds[route], target)),
  );
  return { mutate, validate };
}

export function metadataOf(
  project: string,
  stack: string,
  withheld: Record<string, string>,
  live?: ObjectMeta,
): ObjectMeta {
  const { [withheldAnnotation]: _, ...others } = live?.annotations ?? {};
  // Without the last annotation, AKS edits the selectors, and we would undo that each minute.
  const annotations: Record<string, string> = {
    ...others,
    [stackAnnotation]: stack,
    'admissions.enforcer/disabled': 'true',
  };
  if (Object.keys(withheld).length > 0) annotations[withheldAnnotation] = JSON.stringify(withheld);
  return {
    ...live,
    name: configurationName(project),
    labels: { ...live?.labels, [projectLabel]: project },
    annotations,
  };
}

/** Makes one configuration hold exactly the webhooks that the hooks need. Writes nothing if it does. */
export async function register(run: Run, route: AdmissionRoute, desired: DesiredRegistration): Promise<void> {
  const { client, settings, log } = run;
  const { stack, endpoint, hooks } = desired;
  const kind = configurationKinds[route];
  const target = { name: configurationName(settings.name) };
  const groups = groupHooks(await servedRules(client, hooksOfType(hooks, route)), settings);
  const unfiltered = webhooksOf(route, groups, settings, endpoint);

  /** A prefilter that the API server refuses is left out, and the rest is written without it. */
  async function write(live: Configuration | undefined, pause: Pause, prefilters: Prefilter[]): Promise<void> {
    const { webhooks: unpaused, withheld } = withPrefilters(unfiltered, prefilters);
    const webhooks = unpaused.map((webhook) => withPause(webhook, pause));
    const metadata = metadataOf(settings.name, stack, withheld, live?.metadata);
    const wanted = { apiVersion: kind.apiVersion, kind: kind.kind, metadata, webhooks };
    if (jsonEqual(live, wanted)) return;
    try {
      // Create by server-side apply, because RBAC's resourceNames can restrict an apply but not a POST. Update by
      // replacing, because an apply would keep fields that others have added.
      await (live ? client.replace(wanted) : client.apply(wanted, { force: true }));
    } catch (error) {
      const accepted = withoutRefused(error, webhooks, prefilters);
      if (!accepted) throw error;
      return write(live, pause, accepted);
    }
    log.info(`${live ? 'updated' : 'created'} the ${kind.kind}`, { webhooks: webhooks.length });
    for (const [name, reason] of Object.entries(withheld))
      log.warn(`the ${route} webhook ${name} is always called: ${reason}`);
  }

  await retryOnConflict(client.api.deadline, async () => {
    const live = await client.get(kind, target);
    refuseTakeover([live], settings.name, stack);
    if (unfiltered.length === 0) {
      if (live && (await client.delete(kind, { ...target, uid: live.metadata.uid })))
        log.info(`deleted the ${kind.kind}`);
      return;
    }
    const isNewUrl = !live?.webhooks?.some(({ clientConfig }) => callsEndpoint(clientConfig.url, endpoint, route));
    if (isNewUrl) await callThroughApiServer(run, route, endpoint);
    const prefilters = await clusterPrefilters(client, settings.name, groups, desired.prefilters ?? {});
    // Read the pause after the configuration. A later pause edits the configuration too, so our write will conflict.
    await write(live, await readPause(client, settings.name), prefilters);
  });
}

/** Pauses or resumes the live webhooks. It needs none of the project's code, so it works when that is broken. */
export async function applyPause(client: KubeClient, project: string, pause: Pause): Promise<void> {
  const target = { name: configurationName(project) };
  const paused = (live: Configuration): Configuration => ({
    ...live,
    webhooks: live.webhooks?.map((webhook) => withPause(webhook, pause)),
  });
  await Promise.all(
    admissionRoutes.map((route) => client.update(configurationKinds[route], target, paused).catch(ignoring(404))),
  );
  // A project without `wake` has no permission for this name.
  await client.update(configurationKinds.validate, { name: wakeName(project) }, paused).catch(ignoring(403, 404));
}

export async function unregister({ client, settings }: Run): Promise<void> {
  const names = [configurationName(settings.name), canaryName(settings.name), wakeName(settings.name)];
  await Promise.all(
    admissionRoutes.flatMap((route) => names.map((name) => client.delete(configurationKinds[route], { name }))),
  );
}
