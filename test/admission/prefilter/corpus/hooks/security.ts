import { deny, validate, warn } from 'podless';
import { Pod } from 'podless/kinds';
import { allContainers } from '../lib/pods.ts';
import { forEachContainer } from '../lib/rules.ts';

export const noPrivileged = validate(
  Pod,
  forEachContainer((c) => c.securityContext?.privileged && 'is privileged'),
);

export const readOnlyRoot = validate(
  Pod,
  forEachContainer(({ securityContext = {} }) =>
    securityContext.readOnlyRootFilesystem === true ? undefined : 'needs a read-only root file system',
  ),
);

const HOST_NAMESPACES = ['hostNetwork', 'hostPID', 'hostIPC'] as const;

export const noHostNamespaces = validate(Pod, ({ object }) =>
  HOST_NAMESPACES.filter((field) => object.spec?.[field]).map((field) => deny(`spec.${field} is not allowed`)),
);

export const dropAll = validate(Pod, ({ object }) => {
  const findings = [];
  for (const container of allContainers(object.spec)) {
    const dropped = container.securityContext?.capabilities?.drop ?? [];
    if (dropped.some((name) => name.toUpperCase() === 'ALL')) continue;
    findings.push(deny(`${container.name} must drop ALL capabilities`));
  }
  return findings;
});

const ALLOWED_CAPABILITIES = new Set(['NET_BIND_SERVICE', 'CHOWN']);

export const fewCapabilities = validate(Pod, ({ object }) => {
  const added = allContainers(object.spec).flatMap((c) => c.securityContext?.capabilities?.add ?? []);
  const refused = [...new Set(added)].filter((name) => !ALLOWED_CAPABILITIES.has(name));
  return refused.length ? deny(`these capabilities are not allowed: ${refused.sort().join(', ')}`) : undefined;
});

export const userRange = validate(Pod, ({ object: { spec } }) => {
  const podUser = spec.securityContext?.runAsUser;
  for (const { name, securityContext } of allContainers(spec)) {
    const uid = securityContext?.runAsUser ?? podUser;
    if (uid === undefined) return deny(`${name} must set runAsUser`);
    if (uid < 1000 || uid > 65535) return deny(`${name} runs as ${uid}, outside 1000-65535`);
  }
});

const SOCKETS = /\/(docker|containerd|crio)\.sock$/;

export const noRuntimeSocket = validate(Pod, ({ object }) => {
  const volume = object.spec.volumes?.find(({ hostPath }) => hostPath && SOCKETS.test(hostPath.path));
  if (volume) return deny(`the volume ${volume.name} exposes the container runtime`);
});

const hostPaths = [
  { prefix: '/var/log', readOnly: true },
  { prefix: '/mnt/scratch', readOnly: false },
];

export const allowedHostPaths = validate(Pod, ({ object }) => {
  const mounts = allContainers(object.spec).flatMap((c) => c.volumeMounts ?? []);
  return (object.spec.volumes ?? []).map((volume) => {
    if (!volume.hostPath) return null;
    const rule = hostPaths.find(({ prefix }) => volume.hostPath.path.startsWith(prefix));
    if (!rule) return deny(`${volume.hostPath.path} may not be mounted`);
    const writable = mounts.some((mount) => mount.name === volume.name && !mount.readOnly);
    return rule.readOnly && writable ? deny(`${volume.name} must be read-only`) : null;
  });
});

export const volumeTypes = validate(Pod, ({ object }) => {
  const allowed = ['configMap', 'secret', 'emptyDir', 'projected', 'downwardAPI', 'persistentVolumeClaim'];
  const problems = [];
  (object.spec.volumes || []).forEach((volume) => {
    const type = Object.keys(volume).find((key) => key !== 'name');
    if (!allowed.includes(type)) problems.push(`${volume.name} (${type})`);
  });
  if (problems.length !== 0) {
    return deny(`volume types not allowed: ${problems.join('; ')}`);
  }
});

export const seccomp = validate(Pod, ({ object }) =>
  allContainers(object.spec).map((container) => {
    const profile = container.securityContext?.seccompProfile ?? object.spec.securityContext?.seccompProfile;
    switch (profile?.type) {
      case 'RuntimeDefault':
        return undefined;
      case 'Localhost':
        return warn(`${container.name} depends on a profile on the node`);
      default:
        return deny(`${container.name} needs a seccomp profile`);
    }
  }),
);

export const noDefaultAccount = validate(Pod, { operations: ['CREATE'] }, ({ object }) => {
  const { serviceAccountName = 'default', automountServiceAccountToken } = object.spec;
  if (serviceAccountName === 'default' && automountServiceAccountToken !== false) {
    return deny('use a service account of your own, or turn the token off');
  }
});

const looksSecret = /(password|passwd|secret|token|api_?key)/i;

export const noPlainSecrets = validate(Pod, ({ object, log }) => {
  const offenders = allContainers(object.spec)
    .flatMap((container) => container.env ?? [])
    .filter((variable) => variable.value && looksSecret.test(variable.name));
  if (offenders.length === 0) return;
  log.warn('a credential in plain text', { count: offenders.length });
  return offenders.map(({ name }) => deny(`${name} must come from a Secret`));
});
