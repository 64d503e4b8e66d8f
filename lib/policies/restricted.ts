/** The controls that the restricted Pod Security Standard adds to the baseline. */
import type { Pod } from '../kinds.ts';
import {
  baselineCapabilities,
  type Control,
  denyCapabilities,
  denyContainers,
  denyContexts,
  denyProcMounts,
  denyVolumes,
  isRelaxed,
} from './baseline.ts';

/** The API server refuses Linux's security fields in a Windows Pod, so the standard does not ask for them. */
const isWindows = ({ spec }: Pod): boolean => spec?.os?.name === 'windows';

/** A hostPath is left to `hostPathVolumes`, so that one exception is enough to allow it. */
const volumeSources = [
  ...(['configMap', 'csi', 'downwardAPI', 'emptyDir', 'ephemeral', 'image', 'persistentVolumeClaim'] as const),
  ...(['projected', 'secret', 'hostPath'] as const),
];

const volumeTypes: Control = (pod) =>
  denyVolumes(
    pod,
    'is of a restricted type; use a PersistentVolumeClaim',
    (volume) => !volumeSources.some((source) => volume[source]),
  );

const privilegeEscalation: Control = (pod) =>
  isWindows(pod)
    ? []
    : denyContainers(
        pod,
        'securityContext.allowPrivilegeEscalation',
        'must set securityContext.allowPrivilegeEscalation to false',
        ({ securityContext }) => securityContext?.allowPrivilegeEscalation !== false,
      );

const runAsNonRoot: Control = (pod, minor) =>
  isRelaxed(pod, minor)
    ? []
    : [
        ...denyContexts(
          pod,
          'runAsNonRoot',
          'must not set securityContext.runAsNonRoot to false',
          (context) => context?.runAsNonRoot === false,
        ),
        ...denyContainers(
          pod,
          'securityContext.runAsNonRoot',
          'must set securityContext.runAsNonRoot to true, or the Pod must',
          ({ securityContext }) =>
            (securityContext?.runAsNonRoot ?? pod.spec?.securityContext?.runAsNonRoot) === undefined,
        ),
      ];

const runAsUser: Control = (pod, minor) =>
  isRelaxed(pod, minor)
    ? []
    : denyContexts(
        pod,
        'runAsUser',
        'must not set securityContext.runAsUser to 0',
        (context) => context?.runAsUser === 0,
      );

const seccompRequired: Control = (pod) =>
  isWindows(pod) || pod.spec?.securityContext?.seccompProfile
    ? []
    : denyContainers(
        pod,
        'securityContext.seccompProfile',
        'must set securityContext.seccompProfile.type to RuntimeDefault or Localhost, or the Pod must',
        ({ securityContext }) => !securityContext?.seccompProfile,
      );

const dropCapabilities: Control = (pod) =>
  isWindows(pod)
    ? []
    : denyContainers(
        pod,
        'securityContext.capabilities.drop',
        'must list ALL in securityContext.capabilities.drop',
        ({ securityContext }) => !securityContext?.capabilities?.drop?.includes('ALL'),
      );

/** Those that the baseline refuses too are left to `capabilities`, so that one exception is enough to allow each. */
const defaultCapabilities: Control = (pod) =>
  denyCapabilities(pod, (capability) => capability !== 'NET_BIND_SERVICE' && baselineCapabilities.includes(capability));

export const restricted = {
  // It replaces the baseline's, which a user namespace relaxes.
  procMount: denyProcMounts,
  volumeTypes,
  privilegeEscalation,
  runAsNonRoot,
  runAsUser,
  seccompRequired,
  dropCapabilities,
  defaultCapabilities,
};
