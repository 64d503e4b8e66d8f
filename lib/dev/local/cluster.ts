import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Deadline } from '../../core/deadline.ts';
import { poll } from '../../core/poll.ts';
import { clusterPrograms, controllerManager } from '../../core/programs.ts';
import { KubeClient } from '../../kube/client.ts';
import { localConnection } from '../../kube/connection.ts';
import { Namespace, ServiceAccount } from '../../kube/kinds.ts';
import { printKubeconfig } from '../../kube/print-kubeconfig.ts';
import { readBody } from '../../kube/transport.ts';
import { type Certificate, loopbackCertificate } from './certificate.ts';
import { type Daemon, startDaemon } from './daemon.ts';

export interface ClusterOptions {
  /** Also run kube-controller-manager. There is no scheduler or kubelet, so the Pods that it creates stay Pending. */
  controllers?: boolean;
  /** More flags for kube-apiserver. */
  flags?: string[];
}

/** A real etcd and kube-apiserver on loopback, with RBAC. */
export interface LocalCluster {
  server: string;
  certificate: Certificate;
  /** The admin's. */
  token: string;
  /** The path of the admin's kubeconfig. */
  kubeconfig: string;
  /** The path of a kubectl of the same version. */
  kubectl: string;
  client: KubeClient;
  /** Ends the processes, and deletes their data. */
  stop(): Promise<void>;
}

export const controllersAdvice =
  "point KUBEBUILDER_ASSETS at a folder that has one, such as conda-forge's kubernetes-server";

const startMs = 120_000;

// Sockets in the cluster's private folder: etcd asks for no password, so it must not listen on a port.
const etcdUrl = 'unix://etcd:0';
const etcdFlags = [
  '--data-dir=etcd-data',
  `--listen-client-urls=${etcdUrl}`,
  `--advertise-client-urls=${etcdUrl}`,
  '--listen-peer-urls=unix://etcd-peer:0',
  '--unsafe-no-fsync',
  // A lone member need not wait long to elect itself.
  '--heartbeat-interval=10',
  '--election-timeout=100',
];

const apiServerFlags = [
  `--etcd-servers=${etcdUrl}`,
  '--bind-address=127.0.0.1',
  '--advertise-address=127.0.0.1',
  '--tls-cert-file=tls.crt',
  '--tls-private-key-file=tls.key',
  '--token-auth-file=tokens.csv',
  '--authorization-mode=RBAC',
  '--service-account-issuer=https://kubernetes.default.svc',
  '--service-account-key-file=accounts.key',
  '--service-account-signing-key-file=accounts.key',
  '--service-cluster-ip-range=10.96.0.0/16',
  '--endpoint-reconciler-type=none',
  '--allow-privileged',
];

const controllerNames = [
  ['garbagecollector', 'namespace', 'ttl-after-finished', 'pvc-protection', 'pv-protection'],
  ['deployment', 'replicaset', 'replicationcontroller', 'statefulset', 'daemonset', 'job', 'cronjob'],
  ['serviceaccount', 'serviceaccount-token', 'clusterrole-aggregation'],
].flat();

const controllerFlags = [
  '--kubeconfig=controllers.kubeconfig',
  '--secure-port=0',
  '--leader-elect=false',
  `--controllers=${controllerNames}`,
  // As in a real cluster, each controller has its own identity, which hooks see in `userInfo`.
  '--use-service-account-credentials',
  '--service-account-private-key-file=accounts.key',
  '--root-ca-file=tls.crt',
  '--kube-api-qps=200',
  '--kube-api-burst=400',
];

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

async function awaitReady(what: string, daemons: Daemon[], isReady: () => Promise<unknown>): Promise<void> {
  const ready = await poll(
    new Deadline(startMs),
    async () => {
      const failure = daemons.map((daemon) => daemon.failure()).find(Boolean);
      if (failure) throw new Error(failure);
      return (await isReady()) || undefined;
    },
    { intervalMs: 50 },
  );
  if (!ready) throw new Error(`${what} was not ready after ${startMs / 1000} s`);
}

async function isServing(client: KubeClient): Promise<unknown> {
  // Sent without retries, as their backoff would delay the start.
  const readyz = client.api.transport.send({ method: 'GET', path: '/readyz', headers: {}, stallMs: 5000 });
  return (await readyz.then(readBody).catch(() => '')) && client.get(Namespace, { name: 'default' });
}

export async function startCluster({ controllers, flags = [] }: ClusterOptions = {}): Promise<LocalCluster> {
  const [bin, certificate, port] = await Promise.all([clusterPrograms(), loopbackCertificate(), freePort()]);
  const manager = controllers && (await controllerManager());
  if (controllers && !manager) throw new Error(`${bin} has no kube-controller-manager; ${controllersAdvice}`);
  const folder = mkdtempSync(join(tmpdir(), 'podless-cluster-'));
  const server = `https://127.0.0.1:${port}`;
  const [token, managerToken] = [randomBytes(24).toString('hex'), randomBytes(24).toString('hex')];
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const files = {
    'tls.crt': certificate.cert,
    'tls.key': certificate.key,
    'accounts.key': privateKey.export({ type: 'sec1', format: 'pem' }),
    'tokens.csv': `${token},admin,admin,system:masters\n${managerToken},system:kube-controller-manager,manager\n`,
    kubeconfig: printKubeconfig({ server, ca: certificate.cert, token }),
    'controllers.kubeconfig': printKubeconfig({ server, ca: certificate.cert, token: managerToken }),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content, { mode: 0o600 });

  // That plugin refuses a Pod until a controller has made its namespace's ServiceAccount.
  const admission = manager ? [] : ['--disable-admission-plugins=ServiceAccount'];
  const daemons = [
    startDaemon(join(bin, 'etcd'), etcdFlags, folder),
    startDaemon(
      join(bin, 'kube-apiserver'),
      [...apiServerFlags, ...admission, `--secure-port=${port}`, ...flags],
      folder,
    ),
  ];
  async function stop(): Promise<void> {
    await Promise.all(daemons.map((daemon) => daemon.stop()));
    rmSync(folder, { recursive: true, force: true });
  }

  const kubeconfig = join(folder, 'kubeconfig');
  const client = KubeClient.connect(localConnection({ kubeconfig }));
  try {
    await awaitReady('kube-apiserver', daemons, () => isServing(client));
    if (manager) {
      daemons.push(startDaemon(manager, controllerFlags, folder));
      const account = { name: 'default', namespace: 'default' };
      await awaitReady('kube-controller-manager', daemons, () => client.get(ServiceAccount, account));
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { server, certificate, token, kubeconfig, kubectl: join(bin, 'kubectl'), client, stop };
}
