/** Sets and removes the conversion webhook in the `spec.conversion` of CRDs. */
import { jsonEqual } from '../core/json.ts';
import { convertedByLabel } from '../core/names.ts';
import type { Endpoint } from '../core/route-token.ts';
import type { Settings } from '../core/settings/index.ts';
import { sortedUnique } from '../core/text.ts';
import { crdNameOf } from '../hooks/conversion-paths.ts';
import { type HookInfo, hooksOfType } from '../hooks/index.ts';
import { webhookUrl } from '../hooks/webhook-url.ts';
import type { KubeClient } from '../kube/client.ts';
import { CustomResourceDefinition } from '../kube/kinds.ts';
import type { Run } from '../kube/run.ts';

type Conversion = NonNullable<CustomResourceDefinition['spec']['conversion']>;

export const conversionOf = (endpoint: Endpoint, { cluster }: Settings, crdName: string): Conversion => ({
  strategy: 'Webhook',
  webhook: {
    clientConfig: { url: webhookUrl(endpoint, 'convert', cluster.name, crdName), caBundle: endpoint.caBundle },
    conversionReviewVersions: ['v1'],
  },
});

/** The names of the CRDs that have converters. Discovery supplies any plural that the build did not know. */
export async function convertedCrdNames(client: KubeClient, hooks: HookInfo[]): Promise<string[]> {
  const names = hooksOfType(hooks, 'convert').map(async ({ from, to }) =>
    crdNameOf(from.plural ? from : ((await client.served(from)) ?? (await client.served(to)) ?? from)),
  );
  return sortedUnique(await Promise.all(names));
}

/** Does nothing for a CRD that is not installed yet. `beforeChange` may refuse by throwing. */
export async function pointAtConverter(
  { client, settings, log }: Run,
  name: string,
  conversion: Conversion,
  beforeChange: () => Promise<void>,
): Promise<void> {
  const live = await client.get(CustomResourceDefinition, { name });
  const owner = live?.metadata.labels?.[convertedByLabel];
  if (owner && owner !== settings.name) throw new Error(`the CRD ${name} is converted by the project "${owner}"`);
  if (!live || (owner && jsonEqual(live.spec.conversion, conversion))) return;
  if (!jsonEqual(live.spec.conversion, conversion)) await beforeChange();
  const { url, caBundle = null } = conversion.webhook?.clientConfig ?? {};
  const webhook = { ...conversion.webhook, clientConfig: { url, caBundle, service: null } };
  await client.patch(
    CustomResourceDefinition,
    { name },
    {
      metadata: { labels: { [convertedByLabel]: settings.name } },
      spec: { conversion: { ...conversion, webhook } },
    },
  );
  log.info(`pointed the CRD ${name} at the converter`);
}

/** The CRDs that call the project's converter. */
export const crdsUsingConverter = ({ client, settings }: Run): Promise<CustomResourceDefinition[]> =>
  client.list(CustomResourceDefinition, { labels: { [convertedByLabel]: settings.name } });

/** Why the CRD still needs its conversion webhook. Undefined if it does not. */
async function blockerOf(
  client: KubeClient,
  { metadata, spec, status }: CustomResourceDefinition,
): Promise<string | undefined> {
  const storage = spec.versions.find((version) => version.storage);
  const older = (status?.storedVersions ?? []).filter((version) => version !== storage?.name);
  if (older.length === 0 && storage?.served) return undefined;
  const kind = { apiVersion: `${spec.group}/${storage?.name}`, kind: spec.names.kind };
  // A failed list counts as not empty: it may have failed because conversion is down.
  const first = await client
    .pages(kind, { metadataOnly: true, pageSize: 1 })
    .next()
    .catch(() => undefined);
  if (first?.value?.items.length === 0 && !first.value.next) return undefined;
  return older.length > 0
    ? `${metadata.name} may hold objects stored as ${older.join(' or ')}, which need the converter: ` +
        `rewrite them all, and leave only ${storage?.name} in its status.storedVersions`
    : `${metadata.name} does not serve its storage version ${storage?.name}, so its objects need the converter`;
}

/** One line for each CRD whose stored objects still need conversion. */
export async function conversionBlockers(run: Run): Promise<string[]> {
  const blockers = await Promise.all((await crdsUsingConverter(run)).map((crd) => blockerOf(run.client, crd)));
  return blockers.filter((blocker) => blocker !== undefined);
}

/** Removes the CRD's conversion webhook. Throws, and changes nothing, while stored objects need it. */
export async function unregisterCrd(
  { client, log }: Run,
  crd: CustomResourceDefinition,
  stopServing: boolean,
): Promise<void> {
  const blocker = await blockerOf(client, crd);
  if (blocker) throw new Error(blocker);
  // With no converter, the API server would relabel objects as another version, and drop the fields that differ.
  const versions = crd.spec.versions.map((version) => ({ ...version, served: version.served && version.storage }));
  await client.patch(CustomResourceDefinition, crd.metadata, {
    metadata: { resourceVersion: crd.metadata.resourceVersion, labels: { [convertedByLabel]: null } },
    spec: { conversion: { strategy: 'None', webhook: null }, versions: stopServing ? versions : undefined },
  });
  log.info(`took the CRD ${crd.metadata.name} off the converter`);
}

/** Removes the webhook from every CRD, which then serves only its storage version. Check `conversionBlockers` first. */
export async function unregisterConversion(run: Run): Promise<void> {
  for (const crd of await crdsUsingConverter(run)) await unregisterCrd(run, crd, true);
}
