/** The controls of the baseline Pod Security Standard. Each returns a list, so that it reports every violation. */
import { deny, type Finding } from '../index.ts';
import type { Container, Pod, PodSpec } from '../kinds.ts';
import { containersOf } from './containers.ts';

/** `minor` is the minor version of the standard, such as 34. */
export type Control = (pod: Pod, minor: number) => Finding[];

type SharedContext = Pick<
  NonNullable<PodSpec['securityContext']>,
  'appArmorProfile' | 'seccompProfile' | 'seLinuxOptions' | 'windowsOptions' | 'runAsUser' | 'runAsNonRoot'
>;

/** Denies each container that `violates`, with a message such as `container web must not be privileged`. */
export const denyContainers = (pod: Pod, rule: string, violates: (container: Container) => unknown): Finding[] =>
  containersOf(pod)
    .filter(violates)
    .map(({ name }) => deny(`container ${name} ${rule}`));

/** The same, for a field that the Pod's own security context has too. */
export const denyContexts = (pod: Pod, rule: string, violates: (context?: SharedContext) => unknown): Finding[] => [
  ...(violates(pod.spec?.securityContext) ? [deny(`the Pod ${rule}`)] : []),
  ...denyContainers(pod, rule, ({ securityContext }) => violates(securityContext)),
];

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
    'must not set securityContext.windowsOptions.hostProcess',
    (context) => context?.windowsOptions?.hostProcess,
  );

const hostNamespaces: Control = ({ spec }) =>
  (['hostNetwork', 'hostPID', 'hostIPC'] as const)
    .filter((field) => spec?.[field])
    .map((field) => deny(`the Pod must not set ${field}`));

const privileged: Control = (pod) =>
  denyContainers(pod, 'must not be privileged', ({ securityContext }) => securityContext?.privileged);

export const denyCapabilities = (pod: Pod, isRefused: (capability: string) => boolean): Finding[] =>
  containersOf(pod).flatMap(({ name, securityContext }) =>
    (securityContext?.capabilities?.add ?? [])
      .filter(isRefused)
      .map((capability) => deny(`container ${name} must not add the capability ${capability}`)),
  );

const capabilities: Control = (pod) =>
  denyCapabilities(pod, (capability) => !baselineCapabilities.includes(capability));

const hostPathVolumes: Control = ({ spec }) =>
  (spec?.volumes ?? [])
    .filter(({ hostPath }) => hostPath)
    .map(({ name }) => deny(`volume ${name} must not be a hostPath`));

const hostPorts: Control = (pod) =>
  denyContainers(pod, 'must not use a hostPort', ({ ports }) => ports?.some(({ hostPort }) => hostPort));

const hostProbes: Control = (pod, minor) =>
  minor < 34
    ? []
    : denyContainers(pod, 'must not set host in a probe or lifecycle handler', (container) => {
        const { livenessProbe, readinessProbe, startupProbe, lifecycle } = container;
        return [livenessProbe, readinessProbe, startupProbe, lifecycle?.postStart, lifecycle?.preStop].some(
          (handler) => handler?.httpGet?.host || handler?.tcpSocket?.host,
        );
      });

const appArmor: Control = (pod) => [
  ...denyContexts(
    pod,
    'must not have an unconfined AppArmor profile',
    (context) => !isConfined(context?.appArmorProfile),
  ),
  ...Object.entries(pod.metadata.annotations ?? {})
    .filter(([key]) => key.startsWith(appArmorPrefix))
    .filter(([, profile]) => profile !== '' && profile !== 'runtime/default' && !profile.startsWith('localhost/'))
    .map(([key]) => deny(`the annotation ${key} must be runtime/default or start with localhost/`)),
];

const seLinux: Control = (pod, minor) => [
  ...denyContexts(
    pod,
    'must not set an SELinux user or role',
    (context) => context?.seLinuxOptions?.user || context?.seLinuxOptions?.role,
  ),
  ...denyContexts(pod, `may set only the SELinux types ${seLinuxTypes(minor).join(', ')}`, (context) => {
    const type = context?.seLinuxOptions?.type;
    return type && !seLinuxTypes(minor).includes(type);
  }),
];

const procMount: Control = (pod) =>
  denyContainers(
    pod,
    'must have the Default securityContext.procMount',
    ({ securityContext }) => (securityContext?.procMount ?? 'Default') !== 'Default',
  );

const seccomp: Control = (pod) =>
  denyContexts(pod, 'must not have an unconfined seccomp profile', (context) => !isConfined(context?.seccompProfile));

const sysctls: Control = ({ spec }, minor) =>
  (spec?.securityContext?.sysctls ?? [])
    .filter(({ name }) => !safeSysctls(minor).includes(name))
    .map(({ name }) => deny(`the Pod must not set the sysctl ${name}`));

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
