import { deny, validate } from '../index.ts';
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
const covers = (wildcard: string, host: string): boolean => wildcard === host.replace(/^[^.]+\./, '*.');

const overlap = (a: string, b: string): boolean => a === b || covers(a, b) || covers(b, a);

/**
 * Denies an Ingress a host that another one has, in any namespace, be it by name or through a wildcard.
 *
 * @example
 * export const hosts = uniqueIngressHosts({ shareWithinNamespace: true });
 */
export function uniqueIngressHosts(given: UniqueIngressHostsOptions = {}): Validator {
  checkOptions('uniqueIngressHosts', given, { shareWithinNamespace: flag() });
  const { shareWithinNamespace = false, reads = [], ...options } = given;
  return validate(
    Ingress,
    { ...options, reads: [Ingress, ...reads] },
    async ({ object, oldObject, namespace, kube }) => {
      // Two Ingresses that already share a host can both still be changed.
      const added = hostsOf(object)
        .map((host, index) => ({ host, field: `spec.rules[${index}].host` }))
        .filter(({ host }) => host !== '' && !hostsOf(oldObject).includes(host));
      if (added.length === 0) return [];

      const taken = (await kube.list(Ingress))
        .filter(
          ({ metadata }) =>
            metadata.namespace !== namespace || !(shareWithinNamespace || metadata.name === object.metadata.name),
        )
        .flatMap((other) => hostsOf(other).map((host) => ({ host, owner: other.metadata })));
      return added.map(({ host, field }) => {
        const owner = taken.find((each) => overlap(each.host, host))?.owner;
        // The requester may have no right to know what another namespace holds.
        const other = owner?.namespace === namespace ? `the Ingress ${owner.name}` : 'an Ingress in another namespace';
        return owner && deny(`the host ${host} is already served by ${other}`, { field });
      });
    },
  );
}
