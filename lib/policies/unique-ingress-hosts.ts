import { type AdmissionContext, deny, type Findings, validate } from '../index.ts';
import { Ingress } from '../kinds.ts';
import { checkOptions, flag, type PolicyOptions, type Validator } from './options.ts';

/** The options of `uniqueIngressHosts`. */
export interface UniqueIngressHostsOptions extends PolicyOptions {
  /** Whether the Ingresses of one namespace may share a host, as a canary or a certificate's challenge does. Default: false. */
  shareWithinNamespace?: boolean;
}

const hostsOf = (ingress: Ingress | undefined): string[] =>
  (ingress?.spec?.rules ?? []).map(({ host = '' }) => host.toLowerCase());

/** A wildcard stands for exactly one label: `*.example.com` covers `a.example.com`, and not `a.b.example.com`. */
const wildcardOver = (host: string): string => host.replace(/^[^.]+\./, '*.');

/**
 * Denies an Ingress a host that another one has, in any namespace, be it by name or through a wildcard.
 *
 * @example
 * export const hosts = uniqueIngressHosts({ shareWithinNamespace: true });
 */
export function uniqueIngressHosts(given: UniqueIngressHostsOptions = {}): Validator {
  checkOptions('uniqueIngressHosts', given, { shareWithinNamespace: flag() });
  const { shareWithinNamespace = false, reads = [], ...options } = given;

  async function review({ object, oldObject, namespace, kube }: AdmissionContext<Ingress>): Promise<Findings> {
    // Two Ingresses that already share a host can both still be changed.
    const before = new Set(hostsOf(oldObject));
    const added = hostsOf(object)
      .map((host, index) => ({ host, field: `spec.rules[${index}].host` }))
      .filter(({ host }) => host !== '' && !before.has(host));
    if (added.length === 0) return [];

    const rivals = (await kube.list(Ingress)).filter(
      ({ metadata }) =>
        metadata.namespace !== namespace || !(shareWithinNamespace || metadata.name === object.metadata.name),
    );
    const taken = rivals.flatMap((rival) => hostsOf(rival).map((host) => [host, rival.metadata] as const));
    const [byHost, byWildcard] = [new Map(taken), new Map(taken.map(([host, owner]) => [wildcardOver(host), owner]))];
    return added.map(({ host, field }) => {
      const serving = byHost.get(host) ?? byHost.get(wildcardOver(host));
      const owner = serving ?? byWildcard.get(host);
      const subject = serving ? `the host ${host}` : `the wildcard ${host} covers a host that`;
      // The requester may have no right to know what another namespace holds.
      const other = owner?.namespace === namespace ? `the Ingress ${owner.name}` : 'an Ingress in another namespace';
      return owner && deny(`${subject} is already served by ${other}`, { field });
    });
  }

  return validate(Ingress, { ...options, reads: [Ingress, ...reads] }, review);
}
