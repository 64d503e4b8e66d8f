import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { Service } from '../../lib/kube/kinds.ts';
import { printKubeconfig } from '../../lib/kube/print-kubeconfig.ts';
import { Application } from '../../lib/status/application.ts';
import { applicationCrd } from '../../lib/status/application-crd.ts';
import { application, crashingPod, createAll, installCrd, nested, of, service, web } from '../status/objects.ts';
import { kubectl, podless, startPodless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { createNamespace } from '../support/objects.ts';
import { scratchFolder, writeProject } from '../support/project.ts';

const cluster = useCluster();
const create = (...objects) => createAll(cluster.client, objects);

describe('podless status', () => {
  const ns = 'store';
  const flags = (kubeconfig = cluster.kubeconfig) => [
    'status',
    '--project',
    writeProject({}),
    '--kubeconfig',
    kubeconfig,
  ];
  const status = (...args) => podless([...flags(), ...args]);

  beforeAll(async () => {
    await installCrd(cluster.client, applicationCrd);
    await createNamespace(cluster.client, ns);
    await create(
      application('all', ns, [nested]),
      application('cart', ns, ['Deployment.apps', 'Service'], of('all')),
      application('blog', ns, ['Service'], of('all')),
      application('alone', ns, ['Service']),
      web('cart', ns, of('cart'), 2),
      crashingPod('cart-1', ns, of('cart')),
      service('cart', ns, of('cart')),
      service('blog', ns, of('blog')),
      service(
        'alone',
        ns,
        of('alone', { annotations: { 'podless.dev/health': 'Normal', 'podless.dev/health-reason': '\u001b[2Jok' } }),
      ),
    );
  });

  test('prints the tree, worst first, with the root cause on each unhealthy branch', async () => {
    const cause = '2/3 available; Pod cart-1: container main: CrashLoopBackOff: exit code 137 (OOMKilled)';
    const { code, stdout, stderr } = await status('-n', ns);
    expect([code, stderr]).toEqual([0, '']);
    expect(stdout.split('\n')).toEqual([
      `store/all  Problem  1/2 ready: Deployment store/cart: ${cause}`,
      `├─ Application cart  Problem  1/2 ready: Deployment store/cart: ${cause}`,
      `│  ├─ Deployment cart  Problem  ${cause}`,
      '│  └─ Service cart  Normal  exists',
      '└─ Application blog  Normal  1/1 ready',
      '   └─ Service blog  Normal  exists',
      'store/alone  Normal  1/1 ready',
      '└─ Service alone  Normal  \\x1b[2Jok',
      '',
    ]);
  });

  test('stores nothing without --write', async () => {
    const ready = async () =>
      (await cluster.client.get(Application, { name: 'blog', namespace: ns })).status?.componentsReady;
    const components = [
      { group: '', kind: 'Service', namespace: ns, name: 'blog', status: 'Normal', reason: 'exists' },
    ];
    expect(JSON.parse((await status('blog', '--json')).stdout)).toEqual({
      applications: [
        {
          namespace: ns,
          name: 'blog',
          status: 'Normal',
          reason: 'all components are healthy',
          ready: 1,
          total: 1,
          components,
        },
      ],
      failures: [],
      warnings: [],
    });
    expect(await ready()).toBeUndefined();
    expect((await status('--write')).code).toBe(0);
    expect(await ready()).toBe('1/1');
  });

  test.each([
    [['store/blog', '--check'], 0, ''],
    [['store/all', '--check'], 1, ''],
    [['-n', 'stoer', '--check'], 1, ''],
    [['store/crat'], 2, 'did you mean "store/cart"'],
    [['-n', '..'], 2, 'not the name of a namespace'],
  ])('%j exits with %i', async (args, code, message) => {
    expect(await status(...args)).toMatchObject({ code, stderr: expect.stringContaining(message) });
  });

  test('needs only permissions in the namespace that it is asked about', async () => {
    await kubectl(cluster, ['create', 'serviceaccount', 'dev', '-n', ns]);
    await kubectl(cluster, [
      'create',
      'rolebinding',
      'dev',
      '-n',
      ns,
      '--clusterrole=cluster-admin',
      `--serviceaccount=${ns}:dev`,
    ]);
    const token = (await kubectl(cluster, ['create', 'token', 'dev', '-n', ns])).stdout.trim();
    const kubeconfig = join(scratchFolder(), 'kubeconfig');
    writeFileSync(kubeconfig, printKubeconfig({ server: cluster.server, ca: cluster.certificate.cert, token }));
    expect(await podless([...flags(kubeconfig), 'store/blog', '--check'])).toMatchObject({
      code: 0,
      stderr: expect.stringMatching(/^warning: you may not read the ConfigMap/),
    });
  });

  test('--watch prints each change until it is interrupted', async () => {
    const { child, output, done } = startPodless([...flags(), 'store/blog', '--watch', '--json']);
    const seen = () =>
      output.stdout
        .split('\n')
        .slice(0, -1)
        .map((line) => JSON.parse(line).applications[0].status);
    try {
      await expect.poll(seen).toEqual(['Normal']);
      await cluster.client.delete(Service, { name: 'blog', namespace: ns });
      await expect.poll(seen).toEqual(['Normal', 'Unknown']);
    } finally {
      child.kill('SIGINT');
    }
    expect((await done).code).toBe(0);
  });
});
