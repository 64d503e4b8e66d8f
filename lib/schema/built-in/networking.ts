import type { Field, Value } from '../field.ts';
import { each, exactlyOne, forbidden, must, oneOf, refuseRepeats, required, struct, unique, when } from '../rules.ts';
import { cidr, ipFamily } from './addresses.ts';
import { optionalPort, portNumber, portNumberOrName, protocol } from './containers.ts';
import {
  dns1035Label,
  dnsLabel,
  isSubdomain,
  labelSelector,
  labels,
  qualifiedName,
  subdomain,
  text,
} from './metadata.ts';

const servicePort = struct({
  name: dnsLabel,
  port: [required, portNumber],
  targetPort: when((port) => port !== 0, portNumberOrName),
  nodePort: must((port) => port <= 65535, 'must be at most 65535'),
  protocol,
  appProtocol: qualifiedName,
});

const distinctPorts = (ports: Field): void =>
  refuseRepeats(
    ports.entries(),
    'has the port and protocol of an earlier item',
    (port) => port?.port && `${port.port}/${port.protocol || 'TCP'}`,
  );

const isHeadless = ({ clusterIP, clusterIPs }: Value): boolean => (clusterIP || clusterIPs?.[0]) === 'None';
const isClusterIp = ({ type }: Value): boolean => !type || type === 'ClusterIP';
const trafficPolicy = oneOf('Cluster', 'Local');

const onlyBalanced = forbidden('unless the type is LoadBalancer');

export const serviceSpec = struct(
  {
    type: oneOf('ClusterIP', 'NodePort', 'LoadBalancer', 'ExternalName'),
    sessionAffinity: oneOf('None', 'ClientIP'),
    externalTrafficPolicy: trafficPolicy,
    internalTrafficPolicy: trafficPolicy,
    ipFamilyPolicy: oneOf('SingleStack', 'PreferDualStack', 'RequireDualStack'),
    ipFamilies: each(oneOf('IPv4', 'IPv6')),
    clusterIP: text((ip) => ip === 'None' || ipFamily(ip), 'must be an IP address, or None'),
    selector: labels,
    ports: [
      each(servicePort),
      unique('name'),
      distinctPorts,
      when(({ length }) => length > 1, each(struct({ name: required }))),
    ],
  },
  when((spec) => spec.type !== 'ExternalName' && !isHeadless(spec), struct({ ports: required })),
  when(
    ({ type }) => type === 'ExternalName',
    struct({
      externalName: [required, text((name) => isSubdomain(name.replace(/\.$/, '')), 'must be a lower-case DNS name')],
    }),
  ),
  when(
    ({ type }) => type !== 'LoadBalancer',
    struct({ loadBalancerSourceRanges: onlyBalanced, loadBalancerClass: onlyBalanced }),
  ),
  when(
    ({ type }) => type === 'NodePort' || type === 'LoadBalancer',
    struct({ clusterIP: must((ip) => ip !== 'None', 'may not be None with this type') }),
  ),
  when(
    isClusterIp,
    struct({ ports: each(struct({ nodePort: must((port) => !port, 'may not be set with the type ClusterIP') })) }),
  ),
  when(
    (spec) => isClusterIp(spec) && !spec.externalIPs?.length,
    struct({ externalTrafficPolicy: forbidden('with the type ClusterIP') }),
  ),
);

const backendPort = struct(
  { number: optionalPort, name: portNumberOrName },
  must(({ name, number }) => !name !== !number, 'must have exactly one of name, number'),
);

const backend = struct(
  {
    service: struct({ name: [required, dns1035Label], port: [required, backendPort] }),
    resource: struct({ kind: required, name: required }),
  },
  exactlyOne('service', 'resource'),
);

const host = text(
  (name) => isSubdomain(name.replace(/^\*\./, '')),
  'must be a lower-case DNS name, which may start with "*."',
);
const absolute = text((path) => path.startsWith('/'), 'must start with "/"');

const ingressPath = struct(
  {
    path: absolute,
    pathType: [required, oneOf('Exact', 'Prefix', 'ImplementationSpecific')],
    backend: [required, backend],
  },
  when(({ pathType }) => pathType === 'Exact' || pathType === 'Prefix', struct({ path: required })),
);

export const ingressSpec = struct(
  {
    ingressClassName: subdomain,
    defaultBackend: backend,
    rules: each(
      struct({
        host: [host, text((name) => !ipFamily(name), 'may not be an IP address')],
        http: struct({ paths: [required, each(ingressPath)] }),
      }),
    ),
    tls: each(struct({ hosts: each(host), secretName: subdomain })),
  },
  must(({ rules, defaultBackend }) => rules?.length || defaultBackend, 'needs rules or a defaultBackend'),
);

const peers = each(
  struct(
    {
      podSelector: labelSelector,
      namespaceSelector: labelSelector,
      ipBlock: struct({ cidr: [required, cidr], except: each(cidr) }),
    },
    must(
      ({ podSelector, namespaceSelector, ipBlock }) => !ipBlock !== !(podSelector || namespaceSelector),
      'must have either selectors or an ipBlock',
    ),
  ),
);

const policyPorts = each(
  struct(
    { protocol, port: portNumberOrName, endPort: portNumber },
    must(
      ({ port, endPort }) => !endPort || (typeof port === 'number' && port <= endPort),
      'endPort needs a port number, and may not be below it',
    ),
  ),
);

export const networkPolicySpec = struct({
  podSelector: labelSelector,
  policyTypes: each(oneOf('Ingress', 'Egress')),
  ingress: each(struct({ from: peers, ports: policyPorts })),
  egress: each(struct({ to: peers, ports: policyPorts })),
});
