import { isWebhookRule } from '../../hooks/admission.ts';
import { type AdmissionInfo, type MatchRule, matchRulesOf } from '../../hooks/match-rules.ts';
import type { KubeClient } from '../../kube/client.ts';
import type { ServedResource } from '../../kube/discovery.ts';
import { type AnyKind, groupOf } from '../../kube/objects.ts';
import type { HookRules } from './groups.ts';

const keyOf = ({ apiVersion, kind }: AnyKind): string => `${apiVersion} ${kind}`;

/** Kubernetes keeps groups without a dot, and those under k8s.io, for itself. */
const mayBeBuiltIn = ({ apiVersion }: AnyKind): boolean => /^[^.]*$|\.k8s\.io$/.test(groupOf(apiVersion));

/**
 * Each hook's match rules, with the resource names from the cluster's discovery in place of the build's guesses.
 * A kind that is not served yet keeps the guessed name, so that its very first object is reviewed.
 */
export async function servedRules(client: KubeClient, hooks: AdmissionInfo[]): Promise<HookRules[]> {
  const kinds = hooks.flatMap(({ targets, options }) => [
    ...targets.filter((target): target is AnyKind => !isWebhookRule(target)),
    ...(options.workloads ?? []),
  ]);
  const served = new Map<string, ServedResource | undefined>();
  await Promise.all(
    [...new Map(kinds.map((kind) => [keyOf(kind), kind]))].map(async ([key, kind]) => {
      served.set(key, kind.plural && !mayBeBuiltIn(kind) ? undefined : await client.served(kind));
    }),
  );
  // A custom resource's /status ignores metadata, and many built-in kinds have no /status.
  const exists = ({ via, kind }: MatchRule): boolean =>
    via !== 'metadata' ||
    !kind ||
    (mayBeBuiltIn(kind) && served.get(keyOf(kind))?.subresources.includes('status') !== false);
  const asServed = <Kind extends AnyKind>(kind: Kind): Kind => ({
    ...kind,
    plural: served.get(keyOf(kind))?.plural ?? kind.plural,
  });
  return hooks.map((hook) => {
    const targets = hook.targets.map((target) => (isWebhookRule(target) ? target : asServed(target)));
    const options = { ...hook.options, workloads: hook.options.workloads?.map(asServed) };
    return { hook, matchRules: matchRulesOf({ ...hook, targets, options }).filter(exists) };
  });
}
