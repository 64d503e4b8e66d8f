import { canonicalQuantity } from '../../kube/quantity.ts';
import type { Field, Value } from '../field.ts';
import {
  all,
  atLeast,
  atMostOne,
  between,
  each,
  exactlyOne,
  forbidden,
  must,
  notNegative,
  oneOf,
  type Rule,
  required,
  since,
  struct,
  unique,
  when,
} from '../rules.ts';
import { dnsLabel, isSubdomain, keys, subdomain, text } from './metadata.ts';
import { amountOf } from './types.ts';

export const portNumber = between(1, 65535);
/** Where 0 means none. */
export const optionalPort = between(0, 65535);
export const protocol = oneOf('TCP', 'UDP', 'SCTP');

const portName = text(
  (name) => name.length <= 15 && /^[a-z\d]+(-[a-z\d]+)*$/.test(name) && /[a-z]/.test(name),
  'must be a port name: up to 15 lower-case letters, digits and single inner "-", with at least one letter',
);

export const portNumberOrName: Rule = (field) => (typeof field.value === 'string' ? portName : portNumber)(field);

export const isConfigKey = (key: string): boolean => /^[\w.-]{1,253}$/.test(key) && !/^\.(\.|$)/.test(key);
export const configKeyAdvice = 'must be up to 253 letters, digits, "-", "_" and ".", and may not start with ".."';

export const relativePath = text(
  (path) => !path.startsWith('/') && !path.split('/').includes('..'),
  'must be a relative path without ".."',
);

const variableName = since(
  32,
  text((name) => /^[ -<>-~]+$/.test(name), 'must be printable ASCII without "="'),
  text(
    (name) => /^[a-z_.-][\w.-]*$/i.test(name),
    'must be letters, digits, "-", "_" and ".", and may not start with a digit',
  ),
);

const podFields = [
  ...['metadata.name', 'metadata.namespace', 'metadata.uid', 'spec.nodeName', 'spec.serviceAccountName'],
  ...['status.hostIP', 'status.hostIPs', 'status.podIP', 'status.podIPs'],
];

const fieldPath = text(
  // spec.host is an old name of spec.nodeName.
  (path) => podFields.includes(path) || /^(spec\.host|metadata\.(labels|annotations)\['.+'\])$/.test(path),
  `must be metadata.labels['key'], metadata.annotations['key'] or one of ${podFields.join(', ')}`,
);

const containerResource = text(
  (name) => /^(limits|requests)\.(cpu$|memory$|ephemeral-storage$|hugepages-)/.test(name),
  'must be a limit or a request, such as limits.cpu',
);

const keyReference = struct({ name: [required, subdomain], key: [required, text(isConfigKey, configKeyAdvice)] });

const variable = struct(
  {
    name: [required, variableName],
    valueFrom: struct(
      {
        fieldRef: struct({ apiVersion: oneOf('v1'), fieldPath: [required, fieldPath] }),
        resourceFieldRef: struct({ resource: [required, containerResource] }),
        configMapKeyRef: keyReference,
        secretKeyRef: keyReference,
      },
      // Where fileKeyRef is switched off, the API server drops it before it counts.
      when(
        ({ fileKeyRef }) => !fileKeyRef,
        exactlyOne('fieldRef', 'resourceFieldRef', 'configMapKeyRef', 'secretKeyRef'),
      ),
    ),
  },
  atMostOne('value', 'valueFrom'),
);

export const named = struct({ name: required });

const objectReference = struct({
  name: [required, text((name) => isSubdomain(name.replace(/-$/, 'a')), 'must be the name of an object')],
});

const variableSource = struct(
  { prefix: variableName, configMapRef: objectReference, secretRef: objectReference },
  exactlyOne('configMapRef', 'secretRef'),
);

const httpGet = struct({
  port: [required, portNumberOrName],
  scheme: oneOf('HTTP', 'HTTPS'),
  httpHeaders: each(named),
});
const actions = {
  exec: struct({ command: required }),
  httpGet,
  tcpSocket: struct({ port: [required, portNumberOrName] }),
};

const handler = struct(actions, exactlyOne('exec', 'httpGet', 'tcpSocket', 'sleep'));

const probe = struct(
  {
    ...actions,
    grpc: struct({ port: [required, portNumber] }),
    initialDelaySeconds: notNegative,
    timeoutSeconds: notNegative,
    periodSeconds: notNegative,
    successThreshold: notNegative,
    failureThreshold: notNegative,
    terminationGracePeriodSeconds: atLeast(1),
  },
  exactlyOne('exec', 'httpGet', 'tcpSocket', 'grpc'),
);

const restartingProbe = all(probe, struct({ successThreshold: must((count) => count <= 1, 'must be 1') }));

// A masked quantity is NaN, which no comparison refuses.
export const notNegativeAmount = must((written) => !(amountOf(written) < 0), 'may not be negative');
export const positiveAmount = must((written) => !(amountOf(written) <= 0), 'must be more than 0');

export const amounts = each(notNegativeAmount);

const containerAmounts = all(
  keys(
    (name) => /^(cpu|memory|ephemeral-storage)$|^hugepages-|\//.test(name),
    'must be cpu, memory, ephemeral-storage, hugepages-<size>, or a name with a domain',
  ),
  amounts,
);

/** The API server rounds amounts up to thousandths before it compares them. */
const exceeds = (a: Value, b: Value): boolean =>
  amountOf(a) > amountOf(b) && amountOf(canonicalQuantity(a)) > amountOf(canonicalQuantity(b));

/** Such as a GPU, which cannot be overcommitted. */
const isExtended = (resource: string): boolean => resource.includes('/') && !resource.includes('kubernetes.io/');

function requestsWithinLimits(resources: Field): void {
  const { limits } = resources.value;
  for (const request of resources.at('requests').entries()) {
    const limit = limits?.[request.key] === null ? 0 : limits?.[request.key];
    if (exceeds(request.value, limit)) request.error(`must be at most the limit, ${limit}`);
    else if (isExtended(request.key) && (limit === undefined || exceeds(limit, request.value))) {
      request.error('needs an equal limit');
    }
  }
}

export const userId = between(0, 2 ** 31 - 1);

const profile = struct(
  { type: [required, oneOf('RuntimeDefault', 'Localhost', 'Unconfined')] },
  when(
    ({ type }) => type === 'Localhost',
    must(({ localhostProfile }) => typeof localhostProfile === 'string', 'needs localhostProfile with this type'),
  ),
  when(({ type }) => type !== 'Localhost', struct({ localhostProfile: forbidden('unless the type is Localhost') })),
);

/** What the security contexts of Pods and containers share. */
export const identity = { runAsUser: userId, runAsGroup: userId, seccompProfile: profile, appArmorProfile: profile };

const securityContext = struct(
  identity,
  when(
    ({ privileged, capabilities }) => privileged || capabilities?.add?.includes('CAP_SYS_ADMIN'),
    struct({ allowPrivilegeEscalation: must(Boolean, 'may not be false with privileged or CAP_SYS_ADMIN') }),
  ),
);

const volumeMount = struct(
  {
    name: required,
    mountPath: required,
    subPath: relativePath,
    subPathExpr: relativePath,
    mountPropagation: oneOf('None', 'HostToContainer', 'Bidirectional'),
  },
  atMostOne('subPath', 'subPathExpr'),
);

const port = struct({ name: portName, containerPort: [required, portNumber], hostPort: optionalPort, protocol });

export const container = struct({
  name: [required, dnsLabel],
  image: required,
  imagePullPolicy: oneOf('Always', 'IfNotPresent', 'Never'),
  terminationMessagePolicy: oneOf('File', 'FallbackToLogsOnError'),
  ports: [each(port), unique('name')],
  env: each(variable),
  envFrom: each(variableSource),
  volumeMounts: [each(volumeMount), unique('mountPath')],
  volumeDevices: each(struct({ name: required, devicePath: required })),
  resources: struct({ limits: containerAmounts, requests: containerAmounts }, requestsWithinLimits),
  livenessProbe: restartingProbe,
  startupProbe: restartingProbe,
  readinessProbe: [probe, struct({ terminationGracePeriodSeconds: forbidden('in a readiness probe') })],
  lifecycle: struct({ postStart: handler, preStop: handler }),
  securityContext,
});

const onlyInSidecars = forbidden('in an init container without restartPolicy: Always');

export const initContainer = all(
  container,
  when(
    (value) => value?.restartPolicy !== 'Always',
    struct({
      lifecycle: onlyInSidecars,
      livenessProbe: onlyInSidecars,
      readinessProbe: onlyInSidecars,
      startupProbe: onlyInSidecars,
    }),
  ),
);
