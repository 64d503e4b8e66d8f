/** The controls that the restricted Pod Security Standard adds to the baseline. */
import { deny } from '../index.ts';
import type { Pod } from '../kinds.ts';
import { baselineCapabilities, type Control, denyCapabilities, denyContainers, denyContexts } from './baseline.ts';

/** The API server refuses Linux's security fields in a Windows Pod, so the standard does not ask for them. */
const isWindows = ({ spec }: Pod): boolean => spec?.os?.name === 'windows';

/** A hostPath is left to `hostPathVolumes`, so that one exception is enough to allow it. */
const volumeSources = [
  ...(['configMap', 'csi', 'downwardAPI', 'emptyDir', 'ephemeral', 'image', 'persistentVolumeClaim'] as const),
  ...(['projected', 'secret', 'hostPath'] as const),
];

const volumeTypes: Control = ({ spec }) =>
  (spec?.volumes ?? [])
    .filter((volume) => !volumeSources.some((source) => volume[source]))
    .map(({ name }) => deny(`volume ${name} is of a restricted type; use a PersistentVolumeClaim`));

const privilegeEscalation: Control = (pod) =>
  isWindows(pod)
    ? []
    : denyContainers(
        pod,
        'must set securityContext.allowPrivilegeEscalation to false',
        ({ securityContext }) => securityContext?.allowPrivilegeEscalation !== false,
      );

const runAsNonRoot: Control = (pod) => [
  ...denyContexts(
    pod,
    'must not set securityContext.runAsNonRoot to false',
    (context) => context?.runAsNonRoot === false,
  ),
  ...denyContainers(
    pod,
    'must set securityContext.runAsNonRoot to true, or the Pod must',
    ({ securityContext }) => (securityContext?.runAsNonRoot ?? pod.spec?.securityContext?.runAsNonRoot) === undefined,
  ),
];

const runAsUser: Control = (pod) =>
  denyContexts(pod, 'must not set securityContext.runAsUser to 0', (context) => context?.runAsUser === 0);

const seccompRequired: Control = (pod) =>
  isWindows(pod) || pod.spec?.securityContext?.seccompProfile
    ? []
    : denyContainers(
        pod,
        'must set securityContext.seccompProfile.type to RuntimeDefault or Localhost, or the Pod must',
        ({ securityContext }) => !securityContext?.seccompProfile,
      );

const dropCapabilities: Control = (pod) =>
  isWindows(pod)
    ? []
    : denyContainers(
        pod,
        'must list ALL in securityContext.capabilities.drop',
        ({ securityContext }) => !securityContext?.capabilities?.drop?.includes('ALL'),
      );

/** Those that the baseline refuses too are left to `capabilities`, so that one exception is enough to allow each. */
const defaultCapabilities: Control = (pod) =>
  denyCapabilities(pod, (capability) => capability !== 'NET_BIND_SERVICE' && baselineCapabilities.includes(capability));

export const restricted = {
  volumeTypes,
  privilegeEscalation,
  runAsNonRoot,
  runAsUser,
  seccompRequired,
  dropCapabilities,
  defaultCapabilities,
};
