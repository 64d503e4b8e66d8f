import { suggestion } from '../../core/schema-check.ts';
import type { Field, Value } from '../field.ts';
import {
  all,
  atLeast,
  between,
  each,
  forbidden,
  must,
  oneOf,
  type Rule,
  refuseRepeats,
  required,
  struct,
  unique,
  when,
} from '../rules.ts';
import { ipAddress } from './addresses.ts';
import { container, identity, initContainer, named, userId } from './containers.ts';
import {
  annotations,
  dnsLabel,
  labelSelector,
  labels,
  labelValue,
  qualifiedName,
  requirement,
  setOperators,
  subdomain,
} from './metadata.ts';
import { volume } from './volumes.ts';

const toleration = struct(
  {
    key: qualifiedName,
    operator: oneOf('Equal', 'Exists'),
    effect: oneOf('NoSchedule', 'PreferNoSchedule', 'NoExecute'),
    value: labelValue,
  },
  must(({ key, operator }) => key || operator === 'Exists', 'needs a key, or the operator Exists'),
  when(({ operator }) => operator === 'Exists', struct({ value: forbidden('with the operator Exists') })),
  when(
    ({ effect }) => effect !== 'NoExecute',
    struct({ tolerationSeconds: forbidden('unless the effect is NoExecute') }),
  ),
);

const weight = [required, between(1, 100)];
const nodeTerm = struct({ matchExpressions: each(requirement([...setOperators, 'Gt', 'Lt'], [])) });
const podTerm = struct({
  topologyKey: [required, qualifiedName],
  labelSelector,
  namespaceSelector: labelSelector,
  namespaces: each(dnsLabel),
});

const podAffinity = struct({
  requiredDuringSchedulingIgnoredDuringExecution: each(podTerm),
  preferredDuringSchedulingIgnoredDuringExecution: each(struct({ weight, podAffinityTerm: [required, podTerm] })),
});

const affinity = struct({
  nodeAffinity: struct({
    requiredDuringSchedulingIgnoredDuringExecution: struct({ nodeSelectorTerms: [required, each(nodeTerm)] }),
    preferredDuringSchedulingIgnoredDuringExecution: each(struct({ weight, preference: nodeTerm })),
  }),
  podAffinity,
  podAntiAffinity: podAffinity,
});

const spreadConstraint = struct({
  maxSkew: [required, atLeast(1)],
  topologyKey: required,
  whenUnsatisfiable: [required, oneOf('DoNotSchedule', 'ScheduleAnyway')],
  labelSelector,
});

const containersOf = (spec: Field): Field[] => [
  ...spec.at('containers').entries(),
  ...spec.at('initContainers').entries(),
];

function uniqueContainerNames(spec: Field): void {
  const names = containersOf(spec).map((each) => each.at('name'));
  refuseRepeats(names, 'is already the name of another container');
}

function mountsHaveVolumes(spec: Field): void {
  const volumes = new Set<string>((spec.value.volumes ?? []).map((each: Value) => each?.name ?? ''));
  const mountsOf = (each: Field): Field[] => [
    ...each.at('volumeMounts').entries(),
    ...each.at('volumeDevices').entries(),
  ];
  for (const mount of containersOf(spec).flatMap(mountsOf)) {
    const name = mount.value?.name;
    if (name && !volumes.has(name))
      mount.at('name').error(`there is no volume "${name}"${suggestion(name, [...volumes])}`);
  }
}

function uniqueHostPorts(spec: Field): void {
  const ports = spec
    .at('containers')
    .entries()
    .flatMap((each) => each.at('ports').entries());
  const addressOf = (port: Value): unknown =>
    port?.hostPort ? `${port.protocol || 'TCP'} ${port.hostIP ?? ''} ${port.hostPort}` : undefined;
  refuseRepeats(ports, 'has the hostPort of an earlier port', addressOf);
}

const hostNetworkPort = must(
  (port) => !port?.hostPort || port.hostPort === port.containerPort,
  'hostPort must equal containerPort with hostNetwork',
);

export const podSpec = struct(
  {
    containers: [required, each(container)],
    initContainers: each(initContainer),
    ephemeralContainers: forbidden('when a Pod is created'),
    volumes: [each(volume), unique('name')],
    restartPolicy: oneOf('Always', 'OnFailure', 'Never'),
    dnsPolicy: oneOf('ClusterFirst', 'ClusterFirstWithHostNet', 'Default', 'None'),
    preemptionPolicy: oneOf('PreemptLowerPriority', 'Never'),
    activeDeadlineSeconds: between(1, 2 ** 31 - 1),
    nodeSelector: labels,
    nodeName: subdomain,
    serviceAccountName: subdomain,
    priorityClassName: subdomain,
    runtimeClassName: subdomain,
    hostname: dnsLabel,
    subdomain: dnsLabel,
    dnsConfig: struct({ nameservers: each(ipAddress) }),
    hostAliases: each(struct({ ip: [required, ipAddress], hostnames: each(subdomain) })),
    readinessGates: each(struct({ conditionType: [required, qualifiedName] })),
    os: struct({ name: [required, oneOf('linux', 'windows')] }),
    tolerations: each(toleration),
    topologySpreadConstraints: each(spreadConstraint),
    affinity,
    securityContext: struct({
      ...identity,
      fsGroup: userId,
      supplementalGroups: each(userId),
      fsGroupChangePolicy: oneOf('Always', 'OnRootMismatch'),
      sysctls: [each(named), unique('name')],
    }),
  },
  uniqueContainerNames,
  mountsHaveVolumes,
  uniqueHostPorts,
  when(({ dnsPolicy }) => dnsPolicy === 'None', struct({ dnsConfig: [required, struct({ nameservers: required })] })),
  when(({ hostNetwork }) => hostNetwork, struct({ containers: each(struct({ ports: each(hostNetworkPort) })) })),
);

const trimmedImage = each(
  struct({ image: must((image) => image === image.trim(), 'may not start or end with a space') }),
);

/** What the API server checks in a Pod, and not in a template. */
export const ownPodSpec = all(podSpec, struct({ containers: trimmedImage, initContainers: trimmedImage }));

export const templateMetadata: Rule = struct({ metadata: struct({ labels, annotations }) });

export const podTemplate: Rule = all(templateMetadata, struct({ spec: [required, podSpec] }));
