/** The controls of the baseline Pod Security Standard. Each returns a list, so that it reports every violation. */
import { deny, type Finding } from '../index.ts';
import type { Container, Pod, PodSpec } from '../kinds.ts';
import { locatedContainers } from './containers.ts';

/** `minor` is the minor version of the standard, such as 34. */
export type Control = (pod: Pod, minor: number) => Finding[];

type Volume = NonNullable<PodSpec['volumes']>[number];

type SharedContext = Pick<
  NonNullable<PodSpec['securityContext']>,
  'appArmorProfile' | 'seccompProfile' | 'seLinuxOptions' | 'windowsOptions' | 'runAsUser' | 'runAsNonRoot'
>;

const url = 'https://kubernetes.io/docs/concepts/security/pod-security-standards/';

const denyField = (message: string, field: string): Finding => deny(message, { field, url });

/** Denies each container that `violates`, with a message such as `container web must not be privileged`. */
export const denyContainers = (
  pod: Pod,
  path: string,
  rule: string,
  violates: (container: Container) => unknown,
): Finding[] =>
  locatedContainers(pod)
    .filter(({ container }) => violates(container))
    .map(({ container, field }) => denyField(`container ${container.name} ${rule}`, `${field}.${path}`));

/** The same, for a field of the security context that the Pod's own has too. */
export const denyContexts = (
  pod: Pod,
  path: string,
  rule: string,
  violates: (context?: SharedContext) => unknown,
): Finding[] => [
  ...(violates(pod.spec?.securityContext) ? [denyField(`the Pod ${rule}`, `spec.securityContext.${path}`)] : []),
  ...denyContainers(pod, `securityContext.${path}`, rule, ({ securityContext }) => violates(securityContext)),
];

export const denyVolumes = ({ spec }: Pod, rule: string, violates: (volume: Volume) => unknown): Finding[] =>
  (spec?.volumes ?? []).flatMap((volume, index) =>
    violates(volume) ? [denyField(`volume ${volume.name} ${rule}`, `spec.volumes[${index}]`)] : [],
  );

/** From v1.35, the standard asks less of a Pod whose root is not the node's. */
export const isRelaxed = ({ spec }: Pod, minor: number): boolean => minor >= 35 && spec?.hostUsers === false;

const isConfined = (profile?: { type: string }): boolean =>
  !profile || profile.type === 'RuntimeDefault' || profile.type === 'Localhost';

const appArmorPrefix = 'container.apparmor.security.beta.kubernetes.io/';

export const baselineCapabilities = [
  ...['AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'MKNOD', 'NET_BIND_SERVICE'],
  ...['SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT'],
];

const seLinuxTypes = (minor: number): string[] => [
  ...['container_t', 'container_init_t', 'container_kvm_t'],
  ...(minor >= 31 ? ['container_engine_t'] : []),
];

const safeSysctls = (minor: number): string[] => [
  'kernel.shm_rmid_forced',
  'net.ipv4.ip_local_port_range',
  'net.ipv4.ip_local_reserved_ports',
  'net.ipv4.ip_unprivileged_port_start',
  'net.ipv4.ping_group_range',
  'net.ipv4.tcp_fin_timeout',
  'net.ipv4.tcp_keepalive_intvl',
  'net.ipv4.tcp_keepalive_probes',
  'net.ipv4.tcp_keepalive_time',
  'net.ipv4.tcp_syncookies',
  ...(minor >= 32 ? ['net.ipv4.tcp_rmem', 'net.ipv4.tcp_wmem'] : []),
];

const hostProcess: Control = (pod) =>
  denyContexts(
    pod,
    'windowsOptions.hostProcess',
    'must not set securityContext.windowsOptions.hostProcess',
    (context) => context?.windowsOptions?.hostProcess,
  );

const hostNamespaces: Control = ({ spec }) =>
  (['hostNetwork', 'hostPID', 'hostIPC'] as const)
    .filter((field) => spec?.[field])
    .map((field) => denyField(`the Pod must not set ${field}`, `spec.${field}`));

const privileged: Control = (pod) =>
  denyContainers(
    pod,
    'securityContext.privileged',
    'must not be privileged',
    ({ securityContext }) => securityContext?.privileged,
  );

export const denyCapabilities = (pod: Pod, isRefused: (capability: string) => boolean): Finding[] =>
  locatedContainers(pod).flatMap(({ container: { name, securityContext }, field }) =>
    (securityContext?.capabilities?.add ?? []).flatMap((capability, index) =>
      isRefused(capability)
        ? [
            denyField(
              `container ${name} must not add the capability ${capability}`,
              `${field}.securityContext.capabilities.add[${index}]`,
            ),
          ]
        : [],
    ),
  );

const capabilities: Control = (pod) =>
  denyCapabilities(pod, (capability) => !baselineCapabilities.includes(capability));

const hostPathVolumes: Control = (pod) => denyVolumes(pod, 'must not be a hostPath', ({ hostPath }) => hostPath);

const hostPorts: Control = (pod) =>
  locatedContainers(pod).flatMap(({ container: { name, ports }, field }) => {
    const index = (ports ?? []).findIndex(({ hostPort }) => hostPort);
    return index < 0
      ? []
      : [denyField(`container ${name} must not use a hostPort`, `${field}.ports[${index}].hostPort`)];
  });

const handlersOf = ({ livenessProbe, readinessProbe, startupProbe, lifecycle }: Container) => ({
  livenessProbe,
  readinessProbe,
  startupProbe,
  'lifecycle.postStart': lifecycle?.postStart,
  'lifecycle.preStop': lifecycle?.preStop,
});

const hostProbes: Control = (pod, minor) =>
  minor < 34
    ? []
    : locatedContainers(pod).flatMap(({ container, field }) =>
        Object.entries(handlersOf(container)).flatMap(([path, handler]) =>
          (['httpGet', 'tcpSocket'] as const)
            .filter((action) => handler?.[action]?.host)
            .map((action) =>
              denyField(
                `container ${container.name} must not set host in a probe or lifecycle handler`,
                `${field}.${path}.${action}.host`,
              ),
            ),
        ),
      );

const appArmor: Control = (pod) => [
  ...denyContexts(
    pod,
    'appArmorProfile.type',
    'must not have an unconfined AppArmor profile',
    (context) => !isConfined(context?.appArmorProfile),
  ),
  ...Object.entries(pod.metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(appArmorPrefix))
    .filter(([, profile]) => profile !== '' && profile !== 'runtime/default' && !profile.startsWith('localhost/'))
    .map(([key]) =>
      denyField(
        `the annotation ${key} must be runtime/default or start with localhost/`,
        `metadata.annotations[${key}]`,
      ),
    ),
];

const seLinux: Control = (pod, minor) => [
  ...denyContexts(
    pod,
    'seLinuxOptions',
    'must not set an SELinux user or role',
    (context) => context?.seLinuxOptions?.user || context?.seLinuxOptions?.role,
  ),
  ...denyContexts(
    pod,
    'seLinuxOptions.type',
    `may set only the SELinux types ${seLinuxTypes(minor).join(', ')}`,
    (context) => {
      const type = context?.seLinuxOptions?.type;
      return type && !seLinuxTypes(minor).includes(type);
    },
  ),
];

export const denyProcMounts = (pod: Pod): Finding[] =>
  denyContainers(
    pod,
    'securityContext.procMount',
    'must have the Default securityContext.procMount',
    ({ securityContext }) => (securityContext?.procMount ?? 'Default') !== 'Default',
  );

const procMount: Control = (pod, minor) => (isRelaxed(pod, minor) ? [] : denyProcMounts(pod));

const seccomp: Control = (pod) =>
  denyContexts(
    pod,
    'seccompProfile.type',
    'must not have an unconfined seccomp profile',
    (context) => !isConfined(context?.seccompProfile),
  );

const sysctls: Control = ({ spec }, minor) =>
  (spec?.securityContext?.sysctls ?? []).flatMap(({ name }, index) =>
    safeSysctls(minor).includes(name)
      ? []
      : [denyField(`the Pod must not set the sysctl ${name}`, `spec.securityContext.sysctls[${index}].name`)],
  );

export const baseline = {
  hostProcess,
  hostNamespaces,
  privileged,
  capabilities,
  hostPathVolumes,
  hostPorts,
  hostProbes,
  appArmor,
  seLinux,
  procMount,
  seccomp,
  sysctls,
};
