import * as fc from 'fast-check';
import pMap from 'p-map';
import { Pod } from 'podless/kinds';
import { podSecurity } from 'podless/policies';
import { admit } from 'podless/testing';
import { expect, test } from 'vitest';
import { createNamespace, deployment, pod } from '../support/objects.ts';
import { minor, useClusterWithImageVolumes } from './cluster.ts';

const cluster = useClusterWithImageVolumes();
const levels = ['baseline', 'restricted'];
const label = 'pod-security.kubernetes.io/enforce';
// An API server knows no standard that is newer than itself.
const versions = [30, 31, 32, 33, 34].filter((each) => each <= minor).map((each) => `v1.${each}`);

const sometimes = (...values) =>
  fc.oneof({ weight: 12, arbitrary: fc.constant(undefined) }, fc.constantFrom(...values));
const mostly = (usual, ...others) => fc.oneof({ weight: 9, arbitrary: fc.constant(usual) }, fc.constantFrom(...others));
const profiles = [{ type: 'RuntimeDefault' }, { type: 'Localhost', localhostProfile: 'own' }, { type: 'Unconfined' }];
const seLinuxTypes = ['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t', 'spc_t'];
const shared = {
  runAsUser: sometimes(0, 1000),
  appArmorProfile: sometimes(...profiles),
  seLinuxOptions: sometimes({ user: 'u' }, { role: 'r' }, { level: 's0' }, ...seLinuxTypes.map((type) => ({ type }))),
};
const capabilities =
  'AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT NET_RAW SYS_ADMIN chown CAP_KILL'.split(
    ' ',
  );
const sysctls =
  'ip_local_port_range ip_local_reserved_ports ip_unprivileged_port_start ping_group_range tcp_fin_timeout tcp_keepalive_intvl tcp_keepalive_probes tcp_keepalive_time tcp_syncookies tcp_rmem tcp_wmem ip_forward'
    .split(' ')
    .map((name) => `net.ipv4.${name}`)
    .concat('kernel.shm_rmid_forced', 'kernel.msgmax', 'net/ipv4/tcp_syncookies');
const handlers = ['httpGet', 'tcpSocket'].flatMap((type) =>
  ['', 'db.example', '127.0.0.1', '::1'].map((host) => ({ [type]: { port: 80, host } })),
);
const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const volumes = [
  ...[{}, { configMap: { name: 'a' } }, { secret: { secretName: 'a' } }, { csi: { driver: 'a' } }, { downwardAPI: {} }],
  ...[
    { projected: {} },
    { persistentVolumeClaim: { claimName: 'a' } },
    { ephemeral: { volumeClaimTemplate: { spec: claim } } },
  ],
  ...[{ hostPath: { path: '/a' } }, { nfs: { server: 'a', path: '/a' } }, { gitRepo: { repository: 'a' } }],
  ...(minor >= 33 ? [{ image: { reference: 'models:1' } }] : []),
];

/** Each changes one thing in a Pod that is restricted. */
const podEdits = [
  ...['hostNetwork', 'hostPID', 'hostIPC'].map((field) => ({ [field]: true })),
  ...volumes.map((volume) => ({ volumes: [{ name: 'v', ...volume }] })),
];
const containerEdits = [
  ...[0, 8080].map((hostPort) => ({ ports: [{ containerPort: 8080, hostPort }] })),
  ...['livenessProbe', 'readinessProbe', 'startupProbe'].flatMap((probe) =>
    handlers.map((handler) => ({ [probe]: handler })),
  ),
  ...['postStart', 'preStop'].flatMap((moment) => handlers.map((handler) => ({ lifecycle: { [moment]: handler } }))),
];

const restrictedContext = { allowPrivilegeEscalation: false, capabilities: { drop: ['ALL'] } };
const restrictedPod = (spec = {}, container = {}, context = {}, metadata = {}) => {
  const { spec: base, ...rest } = pod(
    'p',
    'open',
    { securityContext: { ...restrictedContext, ...context }, ...container },
    metadata,
  );
  const securityContext = { runAsNonRoot: true, seccompProfile: profiles[0], ...spec.securityContext };
  return { ...rest, spec: { ...base, ...spec, securityContext } };
};
const windows = (securityContext, spec = {}) => {
  const { spec: base, ...rest } = pod('p', 'open');
  return { ...rest, spec: { ...base, os: { name: 'windows' }, securityContext, ...spec } };
};

/** Every listed value once, so that no entry of an allowed list goes untested. */
const singles = [
  ...podEdits.map((edit) => restrictedPod(edit)),
  ...containerEdits.map((edit) => restrictedPod({}, edit)),
  ...capabilities.map((name) => restrictedPod({}, {}, { capabilities: { drop: ['ALL'], add: [name] } })),
  ...sysctls.map((name) => restrictedPod({ securityContext: { sysctls: [{ name, value: '1' }] } })),
  ...seLinuxTypes.map((type) => restrictedPod({}, {}, { seLinuxOptions: { type } })),
  ...['', 'runtime/default', 'localhost/own', 'unconfined'].map((profile) =>
    restrictedPod({}, {}, {}, { annotations: { 'container.apparmor.security.beta.kubernetes.io/main': profile } }),
  ),
  restrictedPod({}, {}, { privileged: true, allowPrivilegeEscalation: true }),
  ...['Default', 'Unmasked'].map((procMount) => restrictedPod({ hostUsers: false }, {}, { procMount })),
  restrictedPod({ hostUsers: false }, {}, { runAsUser: 0, runAsNonRoot: false }),
  windows({ runAsNonRoot: true }),
  windows({}),
  windows({ runAsNonRoot: true, windowsOptions: { hostProcess: true } }, { hostNetwork: true }),
];

const linuxContext = fc.record({
  ...shared,
  privileged: sometimes(false, true),
  procMount: sometimes('Default', 'Default', 'Unmasked'),
  allowPrivilegeEscalation: mostly(false, true, undefined),
  runAsNonRoot: sometimes(true, true, false),
  seccompProfile: sometimes(...profiles),
  capabilities: mostly(
    { drop: ['ALL'] },
    undefined,
    { drop: ['all'] },
    { drop: ['KILL', 'ALL'], add: ['NET_BIND_SERVICE'] },
    { drop: ['ALL'], add: ['CHOWN'] },
    { add: ['NET_RAW'] },
  ),
});
const windowsContext = fc.record({
  runAsNonRoot: sometimes(true, false),
  windowsOptions: sometimes({ hostProcess: false }, { runAsUserName: 'ContainerUser' }),
});

const containerOf = (name, context, edit = fc.constant({})) =>
  fc.tuple(context, edit).map(([own, more]) => ({
    name,
    image: 'app:1',
    // The API server refuses a privileged container that forbids escalation.
    securityContext: own.privileged ? { ...own, allowPrivilegeEscalation: true } : own,
    ...more,
  }));

const rarely = (container) => fc.oneof({ weight: 3, arbitrary: fc.constant(undefined) }, fc.tuple(container));
const sidecarEdits = containerEdits.map((edit) => ({ ...edit, restartPolicy: 'Always' }));
const containersWith = (context) => ({
  containers: fc.tuple(containerOf('main', context, sometimes(...containerEdits))),
  initContainers: rarely(containerOf('init', context, mostly({}, ...sidecarEdits))),
  ephemeralContainers: rarely(containerOf('debug', context)),
  edit: fc.oneof({ weight: 2, arbitrary: fc.constant({}) }, fc.constantFrom(...podEdits)),
});

const linuxSpec = fc.record({
  ...containersWith(linuxContext),
  os: sometimes({ name: 'linux' }),
  hostUsers: fc.constantFrom(undefined, undefined, true, false),
  securityContext: fc.record({
    ...shared,
    sysctls: sometimes(...sysctls.map((name) => [{ name, value: '1' }])),
    runAsNonRoot: mostly(true, false, undefined, undefined),
    seccompProfile: mostly(profiles[0], ...profiles, undefined, undefined),
  }),
});
const windowsSpec = fc.record({
  ...containersWith(windowsContext),
  os: fc.constant({ name: 'windows' }),
  securityContext: fc.record({
    runAsNonRoot: mostly(true, false, undefined),
    windowsOptions: sometimes({ hostProcess: true }),
  }),
});

const generated = fc.oneof({ weight: 5, arbitrary: linuxSpec }, windowsSpec).map(({ edit, ...spec }) => {
  const hostNetwork = spec.securityContext.windowsOptions?.hostProcess;
  return { ...pod('p', 'open'), spec: { hostNetwork, ...spec, ...edit } };
});

/**
 * A dry run of the Pod. An ephemeral container cannot be part of a creation, so it is added to a Pod that exists, and
 * that one is made before its namespace enforces anything.
 */
function send(written, name, namespace) {
  const client = cluster.client.with({ dryRun: true });
  const { ephemeralContainers } = written.spec;
  return ephemeralContainers
    ? client.patch(Pod, { name, namespace, subresource: 'ephemeralcontainers' }, { spec: { ephemeralContainers } })
    : client.create({ ...written, metadata: { ...written.metadata, name, namespace } });
}

const unlessInvalid = (request) => request.catch((error) => (error.code === 422 ? undefined : Promise.reject(error)));

test("the verdicts are those of the API server's own Pod Security admission", async () => {
  const { client } = cluster;
  const pods = [...singles, ...(await fc.sample(generated, fc.readConfigureGlobal().numRuns))];
  const standards = levels.flatMap((level) =>
    versions.map((version) => ({
      level,
      version,
      namespace: `${level}-${version.replace('.', '-')}`,
      hooks: podSecurity({ level, version }),
    })),
  );
  const namespaces = ['open', ...standards.map(({ namespace }) => namespace)];
  for (const namespace of namespaces) await createNamespace(client, namespace);

  /** What the API server makes of it, without the fields whose feature gates are off. Undefined if it is not valid. */
  async function prepare(written, index) {
    const { ephemeralContainers, ...spec } = written.spec;
    const name = `p${index}`;
    for (const namespace of ephemeralContainers ? namespaces : []) {
      if (!(await unlessInvalid(client.create({ ...written, metadata: { name, namespace }, spec })))) return undefined;
    }
    const stored = await unlessInvalid(send(written, name, 'open'));
    return stored && { written, name, stored };
  }
  const valid = (await pMap(pods, prepare, { concurrency: 4 })).filter(Boolean);
  expect(valid.slice(0, singles.length).map(({ written }) => written)).toEqual(singles);
  expect(valid.length / pods.length).toBeGreaterThan(0.8);
  for (const { level, version, namespace } of standards) {
    await createNamespace(client, namespace, { [label]: level, [`${label}-version`]: version });
    await expect.poll(() => send(restrictedPod({ hostPID: true }), 'p', namespace).catch(String)).toContain('violates');
  }

  const denying = new Set();
  const verdicts = [];
  async function compare({ written, name, stored }) {
    for (const { namespace, hooks } of standards) {
      const real = await send(written, name, namespace).then(
        () => undefined,
        ({ message }) => message,
      );
      if (real) expect(real).toContain('violates PodSecurity');
      const findings = Object.entries(hooks).filter(([, hook]) => hook.run({ object: stored }).length > 0);
      expect(findings.length > 0, `${namespace}: ${real}: ${JSON.stringify(written)}`).toBe(Boolean(real));
      for (const [control] of findings) denying.add(control);
      verdicts.push(Boolean(real));
    }
  }
  await pMap(valid, compare, { concurrency: 4 });
  const count = (has) => valid.filter(({ stored }) => has(stored.spec)).length;
  const denied = verdicts.filter(Boolean).length;
  console.log(
    `${valid.length} Pods, ${verdicts.length} verdicts, ${denied} denials; ${count((spec) => spec.os?.name === 'windows')} on Windows, ` +
      `${count((spec) => spec.hostUsers === false)} in a user namespace, ${count((spec) => spec.volumes?.[0].image)} with an image volume, ` +
      `${count((spec) => spec.ephemeralContainers)} with an ephemeral container`,
  );
  expect(Math.abs(denied / verdicts.length - 0.5)).toBeLessThan(0.3);
  const ofNewServers = minor >= 34 ? [] : ['hostProbes', 'procMount'];
  expect(new Set([...denying, ...ofNewServers])).toEqual(new Set(Object.keys(podSecurity({ level: 'restricted' }))));
}, 3_600_000);

test('an exception lifts one control, and templates and ephemeral containers are checked', async () => {
  const pss = podSecurity({ level: 'baseline' });
  const exceptions = [{ hook: 'pss.hostPorts', namespace: 'default', reason: 'agreed', until: '2999-01-01' }];
  const risky = { ports: [{ containerPort: 80, hostPort: 80 }], securityContext: { privileged: true } };
  expect(
    await admit({ pss }, deployment('web', 'default', risky), { settings: { admission: { exceptions } } }),
  ).toMatchObject({
    denials: ['the Pods of this Deployment will be denied: container main must not be privileged'],
    warnings: [expect.stringContaining('container main must not use a hostPort (excepted')],
  });
  const oldObject = pod('web');
  const debugged = {
    ...oldObject,
    spec: { ...oldObject.spec, ephemeralContainers: [{ name: 'debug', securityContext: risky.securityContext }] },
  };
  const { denials } = await admit({ pss }, debugged, { oldObject, subresource: 'ephemeralcontainers' });
  expect(denials).toEqual(['container debug must not be privileged']);
});

test('a Pod that is older than the standard can still be labelled', async () => {
  const labelled = pod('web', 'default', {}, { labels: { quarantine: 'yes' } });
  const { allowed, warnings } = await admit(podSecurity({ level: 'restricted' }), labelled, { oldObject: pod('web') });
  expect([allowed, warnings.length]).toEqual([true, 4]);
});

test('from v1.35, a user namespace relaxes what the standard asks', async () => {
  const rooted = restrictedPod({ hostUsers: false }, {}, { runAsUser: 0, runAsNonRoot: false, procMount: 'Unmasked' });
  const controls = async (level, version) =>
    (await admit({ pss: podSecurity({ level, version }) }, rooted)).findings.map(({ hook }) => hook);
  for (const version of ['v1.34', 'latest', undefined])
    expect(await controls('restricted', version)).toEqual(['pss.procMount', 'pss.runAsNonRoot', 'pss.runAsUser']);
  expect([await controls('baseline', 'v1.35'), await controls('restricted', 'v1.35')]).toEqual([[], ['pss.procMount']]);
});
