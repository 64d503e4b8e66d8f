import { describe, expect, it } from 'vitest';
import { parseYaml } from '../../lib/core/yaml/index.ts';
import { ClusterRoleBinding, Namespace } from '../../lib/kube/kinds.ts';
import { isAllowed, readIdentities } from '../../lib/rbac/live.ts';
import { podless } from '../support/cli.ts';
import { useCluster } from '../support/cluster.ts';
import { writeFiles, writeProject } from '../support/project.ts';

import { commandsFor } from './deployed.ts';

const cluster = useCluster();
const { cli, json } = commandsFor(cluster);

/** `may('shop', 'validate', 'get secrets', { namespace })` */
function may(project, name, request, scope = {}) {
  const [verb, resource, group = ''] = request.split(' ');
  return isAllowed(cluster.client, project, name, { verb, resource, group, ...scope });
}

describe('install', () => {
  const hooks = (reads) => `
    import { mutate, schedule, validate } from 'podless';
    import { ConfigMap, Deployment, Namespace, Pod, RoleBinding, Secret } from 'podless/kinds';
    export const a = validate(ConfigMap, { reads: [${reads}] }, () => {});
    export const b = schedule('* * * * *', { writes: [Deployment, RoleBinding, { ...Pod, subresource: 'eviction' }] }, () => {});`;
  const key = { name: 'key', namespace: 'not-yet' };
  const project = writeProject({
    'podless.yaml': { name: 'rights' },
    'hooks/all.ts': hooks("Namespace, { ...Secret, namespace: 'not-yet', name: 'key' }"),
  });

  it('gives each function what its own hooks declare, and no more', async () => {
    const { code, stderr } = await cli(project, 'install');
    expect(code, stderr).toBe(0);
    expect(stderr).toContain('b writes RBAC objects');
    const cases = [
      [true, 'validate', 'list namespaces'],
      [true, 'validate', 'get secrets', key],
      [false, 'validate', 'get secrets', { ...key, name: 'other' }],
      [false, 'validate', 'get secrets', { ...key, namespace: 'default' }],
      [false, 'validate', 'patch namespaces'],
      [false, 'validate', 'get deployments apps'],
      [false, 'mutate', 'list namespaces'],
      [true, 'events', 'patch deployments/status apps'],
      [false, 'events', 'patch deployments/scale apps'],
      [true, 'events', 'create pods/eviction'],
      [false, 'events', 'delete pods'],
      [false, 'events', 'bind clusterroles rbac.authorization.k8s.io'],
      [false, 'events', 'update leases coordination.k8s.io', { name: 'reconcile', namespace: 'podless-rights' }],
      [false, 'reconcile', 'patch validatingwebhookconfigurations admissionregistration.k8s.io', { name: 'other' }],
      [false, 'reconcile', 'list secrets'],
      [false, 'status', 'list secrets'],
      [false, 'page', 'list pods'],
    ];
    for (const [allowed, ...request] of cases) expect(await may('rights', ...request), request.join()).toBe(allowed);
  });

  it('changes nothing a second time, and restores what was deleted', async () => {
    expect((await json(project, 'install')).changes).toEqual([]);
    await cluster.client.delete(ClusterRoleBinding, { name: 'podless:rights:validate' });
    expect((await json(project, 'install')).changes).toEqual(['created ClusterRoleBinding podless:rights:validate']);
  });

  it('prints the same objects with no cluster', async () => {
    const { stdout } = await podless(['install', '--print', '--project', project]);
    const printed = parseYaml(stdout, 'stdout').map(({ value }) => value);
    const live = await readIdentities(cluster.client, 'rights');
    expect(printed).toHaveLength(live.length + 2);
    expect(printed[1]).toEqual({ apiVersion: 'v1', kind: 'Secret', metadata: expect.anything(), type: 'Opaque' });
    for (const object of printed.slice(2))
      expect(live).toContainEqual(
        expect.objectContaining({ ...object, metadata: expect.objectContaining(object.metadata) }),
      );
  });

  it('finds and removes an identity in its first stored form', async () => {
    const labels = { 'podless.dev/rights-of': 'rights', 'podless.dev/function': 'mutate' };
    await cluster.client.create({
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'Role',
      metadata: { name: 'podless:rights:mutate', namespace: 'default', labels },
      rules: [{ apiGroups: [''], resources: ['secrets'], verbs: ['get'] }],
    });
    expect((await json(project, 'install')).changes).toEqual(['deleted Role default/podless:rights:mutate']);
  });

  it('keeps the permissions of deployed code until it is told to prune', async () => {
    const claimed = { metadata: { annotations: { 'podless.dev/stack': 'prod' } } };
    await cluster.client.patch(Namespace, { name: 'podless-rights' }, claimed);
    writeFiles(project, { 'hooks/all.ts': hooks('Pod') });
    expect((await json(project, 'install')).surplus).toContain(
      'validate: get, list, watch on secrets named key in not-yet',
    );
    expect([await may('rights', 'validate', 'get secrets', key), await may('rights', 'validate', 'get pods')]).toEqual([
      true,
      true,
    ]);
    await json(project, 'install', '--prune');
    await expect.poll(() => may('rights', 'validate', 'get secrets', key)).toBe(false);
    await cluster.client.patch(
      Namespace,
      { name: 'podless-rights' },
      { metadata: { labels: { 'podless.dev/project': null } } },
    );
  });
});
