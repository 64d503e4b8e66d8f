import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Deadline } from '../../core/deadline.ts';
import { clusterPrograms } from '../../core/programs.ts';
import { KubeClient } from '../../kube/client.ts';
import { localConnection } from '../../kube/connection.ts';
import { Namespace } from '../../kube/kinds.ts';
import { printKubeconfig } from '../../kube/print-kubeconfig.ts';
import { readBody } from '../../kube/transport.ts';
import { type Certificate, loopbackCertificate } from './certificate.ts';
import { type Daemon, startDaemon } from './daemon.ts';

export interface ClusterOptions {
  /** Also run the controllers that finish deletions: garbage collection and namespaces. Pods never run. */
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
  '--disable-admission-plugins=ServiceAccount',
  '--allow-privileged',
];

const controllerFlags = [
  '--kubeconfig=kubeconfig',
  '--secure-port=0',
  '--leader-elect=false',
  '--controllers=garbagecollector,namespace,clusterrole-aggregation,pvc-protection,pv-protection',
];

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

async function awaitReady(client: KubeClient, daemons: Daemon[]): Promise<void> {
  const deadline = new Deadline(startMs);
  const { transport } = client.api;
  while (!deadline.passed) {
    const failure = daemons.map((daemon) => daemon.failure()).find(Boolean);
    if (failure) throw new Error(failure);
    // Sent once each, as the retry policy's backoff would delay the start.
    const probe = transport.send({ method: 'GET', path: '/readyz', headers: {}, stallMs: 5000 }).then(readBody);
    if ((await probe.catch(() => '')) && (await client.get(Namespace, { name: 'default' }))) return;
    await deadline.sleep(50);
  }
  throw new Error(`kube-apiserver was not ready after ${startMs / 1000} s`);
}

export async function startCluster({ controllers, flags = [] }: ClusterOptions = {}): Promise<LocalCluster> {
  const [bin, certificate, port] = await Promise.all([clusterPrograms(), loopbackCertificate(), freePort()]);
  const folder = mkdtempSync(join(tmpdir(), 'podless-cluster-'));
  const server = `https://127.0.0.1:${port}`;
  const token = randomBytes(24).toString('hex');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const files = {
    'tls.crt': certificate.cert,
    'tls.key': certificate.key,
    'accounts.key': privateKey.export({ type: 'sec1', format: 'pem' }),
    'tokens.csv': `${token},admin,admin,system:masters\n`,
    kubeconfig: printKubeconfig({ server, ca: certificate.cert, token }),
  };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content, { mode: 0o600 });

  const daemons = [
    startDaemon(join(bin, 'etcd'), etcdFlags, folder),
    startDaemon(join(bin, 'kube-apiserver'), [...apiServerFlags, `--secure-port=${port}`, ...flags], folder),
  ];
  async function stop(): Promise<void> {
    await Promise.all(daemons.map((daemon) => daemon.stop()));
    rmSync(folder, { recursive: true, force: true });
  }

  const kubeconfig = join(folder, 'kubeconfig');
  const client = KubeClient.connect(localConnection({ kubeconfig }));
  await awaitReady(client, daemons).catch(async (error) => {
    await stop();
    throw error;
  });
  // The envtest release does not include it.
  const controllerManager = join(bin, 'kube-controller-manager');
  if (controllers && existsSync(controllerManager))
    daemons.push(startDaemon(controllerManager, controllerFlags, folder));
  return { server, certificate, token, kubeconfig, kubectl: join(bin, 'kubectl'), client, stop };
}
