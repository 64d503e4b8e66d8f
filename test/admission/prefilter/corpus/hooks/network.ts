import { deny, validate, warn } from 'podless';
import { Ingress, NetworkPolicy, Service } from 'podless/kinds';
import { Annotations } from '../lib/rules.ts';

export const serviceTypes = validate(Service, ({ object }) => {
  const { annotations = {} } = object.metadata;
  switch (object.spec.type) {
    case 'NodePort':
      return deny('NodePort Services are not allowed');
    case 'LoadBalancer':
      if (annotations['service.beta.kubernetes.io/aws-load-balancer-scheme'] === 'internal') break;
      if (!(Annotations.approved in annotations)) return deny('a public load balancer needs approval');
      break;
  }
});

export const noExternalIps = validate(Service, ({ object }) =>
  object.spec.externalIPs?.map((ip) => deny(`the external IP ${ip} is not allowed`)),
);

const PROTOCOLS = ['http', 'https', 'grpc', 'tcp', 'metrics'];
const portName = new RegExp(`^(${PROTOCOLS.join('|')})(-[a-z0-9]+)*$`);

export const portNames = validate(Service, ({ object }) =>
  (object.spec.ports ?? []).map((port, index) =>
    portName.test(port.name ?? '') ? false : warn(`spec.ports[${index}] should be named after its protocol`),
  ),
);

const hostsOf = (ingress) => (ingress.spec.rules ?? []).map((rule) => rule.host);

export const ownDomains = validate(Ingress, ({ object, values: { domains } }) => {
  const errors = [];
  for (const host of hostsOf(object)) {
    if (!host || host.includes('*')) errors.push('every rule needs a host, with no wildcard');
    else if (!domains.some((domain) => host === domain || host.endsWith(`.${domain}`)))
      errors.push(`${host} is not ours`);
  }
  return errors.map(deny);
});

export const tlsForEveryHost = validate(Ingress, ({ object }) => {
  const secured = new Set(object.spec.tls?.flatMap((entry) => entry.hosts ?? []));
  return hostsOf(object)
    .filter((host) => !secured.has(host))
    .map((host) => deny(`${host} has no TLS entry`));
});

export const noSnippets = validate(Ingress, ({ object }) => {
  for (const key in object.metadata.annotations) {
    if (key.startsWith('nginx.ingress.kubernetes.io/') && key.endsWith('-snippet'))
      return deny(`${key} is not allowed`);
  }
});

export const noOpenIngress = validate(NetworkPolicy, ({ object }) => {
  const open = object.spec.ingress?.some(
    (rule) => !rule.from?.length || rule.from.some((peer) => peer.ipBlock?.cidr === '0.0.0.0/0'),
  );
  return open ? deny('an ingress rule must name its sources') : undefined;
});
