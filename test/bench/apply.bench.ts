// `podless apply` beside kubectl and Helm: whole processes, each on a fresh namespace of one API server.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { binFolder } from '../../launcher/programs.js';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { printKubeconfig } from '../../lib/kube/print-kubeconfig.ts';
import { start } from '../support/cli.ts';
import { configMap, createNamespace, deployment, uniqueName } from '../support/objects.ts';
import { root, scratchFolder, writeFiles, writeProject } from '../support/project.ts';
import { median, ms, report, withPeakMemory } from './measure.ts';

// `node test/bench/apply.bench.ts loopback` runs one part.
const parts = process.argv.length > 2 ? process.argv.slice(2) : ['loopback', 'remote', 'scale'];
const roundTripMs = 10;

const makers = [
  (name, ns) => configMap(name, ns, { 'app.properties': `name=${name}\nthreads=4\n`, level: 'info' }),
  (name, ns) => ({ ...configMap(name, ns, { password: btoa(name) }), kind: 'Secret' }),
  (name, ns) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: ns } }),
  (name, ns) => ({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { name, namespace: ns },
    spec: { selector: { app: name }, ports: [{ name: 'http', port: 80, targetPort: 8080 }] },
  }),
  (name, ns) =>
    deployment(name, ns, {
      ports: [{ containerPort: 8080 }],
      env: [{ name: 'NAME', value: name }],
      resources: { requests: { cpu: '100m', memory: '64Mi' } },
    }),
];

/** Delays each direction by half a round trip. It passes TCP through, so every client keeps its own protocol. */
async function distant(cluster) {
  const relay = (from, to) => {
    from.setNoDelay().on('error', () => to.destroy());
    from.on('data', (data) => setTimeout(() => to.write(data), roundTripMs / 2));
    from.on('close', () => setTimeout(() => to.end(), roundTripMs / 2));
  };
  const server = createServer((client) => {
    const upstream = connect(Number(new URL(cluster.server).port), '127.0.0.1');
    relay(client, upstream);
    relay(upstream, client);
  }).unref();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const kubeconfig = join(scratchFolder(), 'kubeconfig');
  const url = `https://127.0.0.1:${server.address().port}`;
  writeFileSync(kubeconfig, printKubeconfig({ server: url, ca: cluster.certificate.cert, token: cluster.token }), {
    mode: 0o600,
  });
  return kubeconfig;
}

async function measured(program, args, kubeconfig) {
  const started = performance.now();
  const env = { KUBECONFIG: kubeconfig, KUBECACHEDIR: cache };
  const { code, stdout, stderr, mebibytes } = await withPeakMemory(start(program, args, { env }));
  assert.equal(code, 0, stderr + stdout.slice(-500));
  return { time: performance.now() - started, mebibytes, stdout };
}

const helm = join(await binFolder({ name: 'helm', conda: ['kubernetes-helm'] }), 'helm');
const cache = scratchFolder();
const cluster = await startCluster();

const commands = {
  podless: (objects, ns) => [
    process.execPath,
    [
      join(root, 'bin/podless.js'),
      'apply',
      '--project',
      writeProject({ 'podless.yaml': { name: ns }, 'manifests/all.yaml': objects }),
    ],
  ],
  kubectl: (objects) => [
    cluster.kubectl,
    ['apply', '--server-side', '-f', writeFiles(scratchFolder(), { 'all.yaml': objects })],
  ],
  Helm(objects, ns) {
    const chart = {
      'Chart.yaml': { apiVersion: 'v2', name: 'bench', version: '1.0.0' },
      'templates/all.yaml': objects,
    };
    return [helm, ['upgrade', '--install', 'bench', writeFiles(scratchFolder(), chart), '--namespace', ns]];
  },
};

/** Applies `count` objects, then the same again, and checks that they are all there. */
async function applyTwice(tool, count, kubeconfig, again = true) {
  const ns = await createNamespace(cluster.client, uniqueName('bench'));
  const objects = Array.from({ length: count }, (_, index) => makers[index % makers.length](`object-${index}`, ns));
  const [program, args] = commands[tool](objects, ns);
  const first = await measured(program, args, kubeconfig);
  const second = again ? await measured(program, args, kubeconfig) : undefined;
  const lists = makers.map((make) => cluster.client.list(make('', ns), { namespace: ns, metadataOnly: true }));
  assert.equal(
    (await Promise.all(lists)).flat().filter(({ metadata }) => metadata.name.startsWith('object-')).length,
    count,
  );
  if (tool === 'podless' && second) assert.match(second.stdout, new RegExp(`0 configured, ${count} unchanged`));
  return { first, second };
}

async function compare(rounds, kubeconfig, targets) {
  const runs = Object.fromEntries(Object.keys(commands).map((tool) => [tool, []]));
  for (let round = 0; round < rounds; round++) {
    for (const tool in runs) runs[tool].push(await applyTwice(tool, 1000, kubeconfig, 'second' in targets));
  }
  for (const [which, [name, atLeast]] of Object.entries(targets)) {
    const time = (tool) => median(runs[tool].map((run) => run[which].time));
    const detail = (peer) => `podless ${ms(time('podless'))}, ${peer} ${ms(time(peer))}`;
    report(`${name}, against kubectl`, time('kubectl') / time('podless'), 'x', { atLeast, detail: detail('kubectl') });
    report(`${name}, against Helm`, time('Helm') / time('podless'), 'x', { detail: detail('Helm') });
  }
}

try {
  // Fills each tool's caches, and the API server's.
  for (const tool in commands) await applyTwice(tool, 50, cluster.kubeconfig, false);
  if (parts.includes('loopback'))
    await compare(3, cluster.kubeconfig, { first: ['First apply of 1,000, loopback', 1.5] });
  if (parts.includes('remote')) {
    await compare(1, await distant(cluster), {
      first: ['First apply of 1,000, 10 ms round trip', 6],
      second: ['Nothing changed, 10 ms round trip', 15],
    });
  }
  if (parts.includes('scale')) {
    const small = await applyTwice('podless', 1000, cluster.kubeconfig);
    const large = await applyTwice('podless', 10_000, cluster.kubeconfig);
    for (const [which, name] of [
      ['first', 'First apply'],
      ['second', 'Nothing changed'],
    ]) {
      const detail = `${ms(large[which].time)} against ${ms(small[which].time)}`;
      report(`${name}, 10,000 against 1,000`, large[which].time / small[which].time, 'x', { atMost: 12, detail });
      report(`${name}, peak memory for 10,000`, large[which].mebibytes, ' MiB', { atMost: 400 });
    }
  }
} finally {
  await cluster.stop();
}
