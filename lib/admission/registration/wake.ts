/** The webhooks that call `wake`. They have a configuration of their own, since they review nothing. */
import { canonicalJson, jsonEqual } from '../../core/json.ts';
import { functionGroup, serviceAccountUser } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import type { Described } from '../../hooks/definition.ts';
import type { WatchHook } from '../../hooks/events.ts';
import { wakingHooks } from '../../hooks/index.ts';
import { exemptNamespaces } from '../../hooks/match-rules.ts';
import { webhookUrl } from '../../hooks/webhook-url.ts';
import { ignoring } from '../../kube/errors.ts';
import { type AnyKind, groupOf, pluralOf } from '../../kube/objects.ts';
import { readPause } from '../../kube/pause.ts';
import { retryOnConflict } from '../../kube/retry.ts';
import type { Run } from '../../kube/run.ts';
import { type LabelRequirement, type LabelSelector, toSelector } from '../../kube/selectors.ts';
import { type DesiredRegistration, metadataOf } from './configurations.ts';
import { configurationKinds, wakeName } from './resources.ts';
import { normalizedSelector, type Webhook, withPause } from './webhooks.ts';

/** The function goes on after the API server has stopped waiting, so even a cold start wakes `events`. */
const timeoutSeconds = 1;

function isOthersWrite(project: string): string {
  const [user, group] = [serviceAccountUser, functionGroup].map((nameOf) =>
    nameOf(project, 'events').replace(/events$/, ''),
  );
  return (
    `!request.?dryRun.orValue(false) && !request.userInfo.?username.orValue('').startsWith('${user}') && ` +
    `!request.userInfo.?groups.orValue([]).exists(group, group.startsWith('${group}'))`
  );
}

function filtersOf({ options }: Described<WatchHook>, kind: AnyKind, settings: Settings): Partial<Webhook>[] {
  const { namespaces, namespaceSelector, labels, names, generationChanged } = options;
  const key = 'kubernetes.io/metadata.name';
  const byName: LabelRequirement[] = [{ key, operator: 'NotIn', values: exemptNamespaces(settings) }];
  if (namespaces) byName.push({ key, operator: 'In', values: namespaces });
  const isNamed = `request.?name.orValue('') in ${JSON.stringify(['', ...(names ?? [])])}`;
  const filters = (paths: string[], selector?: LabelSelector): Partial<Webhook> => ({
    // Every version, exactly as it was written, so that the API server never calls a converter for this.
    rules: [
      {
        apiGroups: [groupOf(kind.apiVersion)],
        apiVersions: ['*'],
        resources: paths.map((path) => pluralOf(kind) + path),
        operations: ['CREATE', 'UPDATE', 'DELETE'],
        scope: '*',
      },
    ],
    matchPolicy: 'Exact',
    namespaceSelector: normalizedSelector(namespaceSelector && toSelector(namespaceSelector), byName),
    objectSelector: normalizedSelector(selector),
    matchConditions: [
      { name: 'podless.dev/others-write', expression: isOthersWrite(settings.name) },
      ...(names ? [{ name: 'podless.dev/names', expression: isNamed }] : []),
    ],
  });
  const paths = generationChanged ? [''] : ['', '/status'];
  // A Scale has no labels for a selector to match.
  return labels ? [filters(paths, toSelector(labels)), filters(['/scale'])] : [filters([...paths, '/scale'])];
}

async function webhooksOf({ client, settings }: Run, { endpoint, hooks }: DesiredRegistration): Promise<Webhook[]> {
  const filters = await Promise.all(
    wakingHooks(hooks).map(async (hook) => {
      const kind = hook.kind.plural ? hook.kind : ((await client.served(hook.kind)) ?? hook.kind);
      return filtersOf(hook, kind, settings);
    }),
  );
  return [...new Map(filters.flat().map((each) => [canonicalJson(each), each])).values()].map((each, index) => ({
    name: `wake-${index + 1}.${settings.name}.podless.dev`,
    clientConfig: { url: webhookUrl(endpoint, 'wake', settings.cluster.name, '-all'), caBundle: endpoint.caBundle },
    ...each,
    failurePolicy: 'Ignore',
    sideEffects: 'NoneOnDryRun',
    timeoutSeconds,
    admissionReviewVersions: ['v1'],
  }));
}

/** Writes nothing if the configuration is as it should be. A run that listens needs no waking. */
export async function registerWake(run: Run, desired: DesiredRegistration, isDeployed: boolean): Promise<void> {
  const { client, settings, log } = run;
  const { apiVersion, kind } = configurationKinds.validate;
  const target = { name: wakeName(settings.name) };
  const unpaused = isDeployed && !settings.events.listen ? await webhooksOf(run, desired) : [];
  await retryOnConflict(client.api.deadline, async () => {
    if (unpaused.length === 0) {
      // A project that never had the function has no permission for this name.
      const stale = await client.get(configurationKinds.validate, target).catch(ignoring(403));
      if (stale) await client.delete(configurationKinds.validate, stale.metadata);
      return;
    }
    const live = await client.get(configurationKinds.validate, target);
    const pause = await readPause(client, settings.name);
    const metadata = { ...metadataOf(settings.name, desired.stack, {}, live?.metadata), ...target };
    const wanted = { apiVersion, kind, metadata, webhooks: unpaused.map((webhook) => withPause(webhook, pause)) };
    if (jsonEqual(live, wanted)) return;
    await (live ? client.replace(wanted) : client.apply(wanted, { force: true }));
    log.info(`${live ? 'updated' : 'created'} the webhooks that wake events`);
  });
}
