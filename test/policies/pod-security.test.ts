import * as fc from 'fast-check';
import pMap from 'p-map';
import { podSecurity } from 'podless/policies';
import { admit } from 'podless/testing';
import { beforeAll, expect, test } from 'vitest';
import { useCluster } from '../support/cluster.ts';
import { createNamespace, deployment, pod } from '../support/objects.ts';

const cluster = useCluster();
const levels = ['baseline', 'restricted'];
const label = 'pod-security.kubernetes.io/enforce';
let versions;

beforeAll(async () => {
  // An API server knows no standard that is newer than itself.
  const { minor } = await cluster.client.api.request({ path: '/version' });
  versions = [30, 31, 32, 33, 34].filter((each) => each <= Number.parseInt(minor, 10)).map((each) => `v1.${each}`);
  await createNamespace(cluster.client, 'open');
  for (const level of levels) {
    for (const version of versions) {
      await createNamespace(cluster.client, namespaceOf(level, version), {
        [label]: level,
        [`${label}-version`]: version,
      });
    }
  }
});

const namespaceOf = (level, version) => `${level}-${version.replace('.', '-')}`;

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
  ['', 'db.example'].map((host) => ({ [type]: { port: 80, host } })),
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

const containerOf = (name) =>
  fc.record({
    name: fc.constant(name),
    image: fc.constant('app:1'),
    securityContext: fc.record({
      ...shared,
      privileged: sometimes(false),
      allowPrivilegeEscalation: mostly(false, true, undefined),
      runAsNonRoot: sometimes(true, true, false),
      seccompProfile: sometimes(...profiles),
      capabilities: mostly(
        { drop: ['ALL'] },
        undefined,
        { drop: ['all'] },
        { drop: ['KILL', 'ALL'], add: ['NET_BIND_SERVICE'] },
        { add: ['NET_RAW'] },
      ),
    }),
  });

const generated = fc
  .record({
    containers: fc.tuple(containerOf('main')),
    initContainers: fc.option(fc.tuple(containerOf('init')), { nil: undefined, freq: 2 }),
    securityContext: fc.record({
      ...shared,
      runAsNonRoot: mostly(true, false, undefined, undefined),
      seccompProfile: mostly(profiles[0], ...profiles, undefined, undefined),
    }),
    edit: sometimes(...podEdits),
  })
  .map(({ edit, ...spec }) => ({ ...pod('p', 'open'), spec: { ...spec, ...edit } }));

test("the verdicts are those of the API server's own Pod Security admission", async () => {
  const client = cluster.client.with({ dryRun: true });
  const pods = [...singles, ...(await fc.sample(generated, fc.readConfigureGlobal().numRuns))];
  const standards = levels.flatMap((level) =>
    versions.map((version) => [namespaceOf(level, version), podSecurity({ level, version })]),
  );
  const denying = new Set();
  const verdicts = [];
  const compare = async (written) => {
    // What the API server makes of it, without the fields whose feature gates are off.
    const stored = await client.create(written);
    for (const [namespace, hooks] of standards) {
      const real = await client.create({ ...written, metadata: { ...written.metadata, namespace } }).then(
        () => undefined,
        ({ message }) => message,
      );
      if (real) expect(real).toContain('violates PodSecurity');
      const findings = Object.entries(hooks).filter(([, hook]) => hook.run({ object: stored }).length > 0);
      expect(findings.length > 0, `${namespace}: ${real}: ${JSON.stringify(written)}`).toBe(Boolean(real));
      for (const [name] of findings) denying.add(name);
      verdicts.push(Boolean(real));
    }
  };
  await pMap(pods, compare, { concurrency: 4 });
  const deniedShare = verdicts.filter(Boolean).length / verdicts.length;
  expect(Math.abs(deniedShare - 0.5)).toBeLessThan(0.3);
  const ofNewServers = versions.includes('v1.34') ? [] : ['hostProbes', 'procMount'];
  expect(new Set([...denying, ...ofNewServers])).toEqual(new Set(Object.keys(podSecurity({ level: 'restricted' }))));
});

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

test.each([
  [{ level: 'privileged' }, 'level: expected baseline or restricted'],
  [{ level: 'baseline', version: '1.34' }, 'version: expected v1.30, '],
])('%j is refused', (options, message) => {
  expect(() => podSecurity(options)).toThrow(message);
});
