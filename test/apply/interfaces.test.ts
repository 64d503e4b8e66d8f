import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it } from 'vitest';
import { readApplied } from '../../lib/apply/applied.ts';
import { ensureStateNamespace } from '../../lib/kube/claim.ts';
import { ConfigMap, Event, Lease, Namespace } from '../../lib/kube/kinds.ts';
import { acquireLease } from '../../lib/kube/lease.ts';
import { kubectl, podless, startPodless } from '../support/cli.ts';
import { configMap, crd, createNamespace, deployment, uniqueName } from '../support/objects.ts';
import { writeFiles, writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';
import {
  annotated,
  deadWebhook,
  instance,
  job,
  namespace,
  patchAs,
  read,
  rollOut,
  secret,
  untilRefused,
  useProxiedCluster,
  withSpec,
} from './support.ts';

const cleanUps = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

async function deploy(directory, clusters, functions = ['reconcile']) {
  const deployed = await deployStack(directory, clusters, functions);
  cleanUps.push(deployed.stop);
  return deployed;
}

const rbac = (kind, name, ns, fields) => ({
  apiVersion: 'rbac.authorization.k8s.io/v1',
  kind,
  metadata: { name, namespace: ns },
  ...fields,
});
const roleRef = (kind, name) => ({ roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind, name } });

describe('with one cluster', () => {
  const both = useProxiedCluster();
  const { cluster } = both;

  function newProject(files, settings = {}) {
    const name = uniqueName('p');
    const directory = writeProject({ 'podless.yaml': { name, ...settings }, ...files });
    const args = (more) => [...more, '--project', directory, '--kubeconfig', both.proxy.kubeconfig];
    return { name, directory, args, run: (...more) => podless(args(more)) };
  }

  describe('the function', () => {
    it('applies RBAC, Secrets, policies and hooks, repairs them, and prunes kinds that left', async () => {
      const ns = uniqueName('made');
      const rules = [{ apiGroups: [''], resources: ['nodes'], verbs: ['delete'] }];
      const things = crd('Thing', { group: `${ns}.example.com` });
      const admission = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: ns } };
      const matchConstraints = {
        resourceRules: [{ apiGroups: ['none'], apiVersions: ['*'], operations: ['*'], resources: ['*'] }],
      };
      const paramRef = { name: 'map', namespace: ns, parameterNotFoundAction: 'Allow' };
      const stays = [namespace(ns), things, configMap('map', ns), configMap(ns)];
      const all = [
        ...stays,
        secret('password', ns, { value: 'hunter2-hunter2' }),
        instance(things, 'one', ns),
        rbac('ClusterRole', ns, undefined, { rules }),
        rbac('ClusterRoleBinding', ns, undefined, roleRef('ClusterRole', ns)),
        rbac('Role', ns, 'default', { rules }),
        rbac('RoleBinding', ns, 'default', roleRef('Role', ns)),
        rbac('RoleBinding', 'admins', ns, roleRef('ClusterRole', 'admin')),
        {
          ...admission,
          kind: 'ValidatingAdmissionPolicy',
          spec: {
            paramKind: { apiVersion: 'v1', kind: 'ConfigMap' },
            matchConstraints,
            validations: [{ expression: 'true' }],
          },
        },
        {
          ...admission,
          kind: 'ValidatingAdmissionPolicyBinding',
          spec: { policyName: ns, paramRef, validationActions: ['Deny'] },
        },
        job('hook', ns, { 'kluctl.io/hook': 'post-deploy', 'kluctl.io/hook-wait': 'false' }),
      ];
      const { name, directory } = newProject({ 'manifests/all.yaml': all });
      const deployed = await deploy(directory, both.proxy, ['reconcile', 'status']);
      expect(deployed.built[0].warnings).toEqual([
        expect.stringMatching(/all.yaml:\d+: the values of Secret .* Lambda package/),
      ]);
      await deployed.invoke('reconcile');
      expect(await read(cluster, { ...things, metadata: { name: 'applications.app.k8s.io' } })).toBeDefined();
      both.proxy.reset();
      await deployed.invoke('reconcile');
      expect(both.proxy.writes()).toEqual([]);

      const may = async (...what) =>
        (
          await kubectl(cluster, [
            'auth',
            'can-i',
            `--as=system:serviceaccount:podless-${name}:reconcile`,
            '-n',
            ns,
            ...what,
          ])
        ).stdout.trim();
      const asked = [
        ['get', 'secrets/password'],
        ['get', 'secrets/other'],
        ['list', 'secrets'],
        ['delete', `namespaces/${ns}`],
      ];
      expect(await Promise.all(asked.map((what) => may(...what)))).toEqual(['yes', 'no', 'no', 'no']);

      await patchAs(cluster, 'kubectl-edit', all[4], { data: { value: 'eA==' } });
      await deployed.invoke('reconcile');
      expect(atob((await read(cluster, all[4])).data.value)).toBe('hunter2-hunter2');

      writeFiles(directory, { 'manifests/all.yaml': stays });
      await deployed.redeploy();
      const [confirmPrune] = /prune-\w+$/.exec(await deployed.invoke('reconcile').catch(String));
      writeFiles(directory, { 'podless.yaml': { name, apply: { confirmPrune } } });
      await deployed.redeploy();
      await deployed.invoke('reconcile');
      const left = await Promise.all(all.map((object) => read(cluster, object)));
      expect(left.filter(Boolean).map(({ kind }) => kind)).toEqual(stays.map(({ kind }) => kind));
      expect(deployed.lines.join('\n')).not.toMatch(/hunter2|aHVudGVyMi/);
    });

    it('migrates stored objects, recreates and deletes by reference', async () => {
      const group = `${uniqueName('g')}.example.com`;
      const versions = (...names) => crd('Thing', { group, versions: names });
      const old = await cluster.client.create(configMap(uniqueName('old')));
      const { directory } = newProject(
        {
          'crds/things.yaml': versions('v1'),
          'manifests/deployment.yaml': {
            deployments: [{ path: 'app', deleteObjects: [{ kind: 'ConfigMap', name: old.metadata.name }] }],
          },
          'manifests/app/web.yaml': deployment('recreated'),
        },
        { apply: { onError: 'recreate' } },
      );
      const deployed = await deploy(directory, both.proxy);
      await deployed.invoke('reconcile');
      await expect.poll(() => cluster.client.apply(instance(versions('v1'), 'one', 'default'))).toBeDefined();
      for (const next of [versions('v2', 'v1'), versions('v2')]) {
        writeFiles(directory, {
          'crds/things.yaml': next,
          'manifests/app/web.yaml': withSpec(deployment('recreated'), deployment('b').spec),
        });
        await deployed.redeploy();
        await deployed.invoke('reconcile');
      }
      expect((await read(cluster, versions('v2'))).status.storedVersions).toEqual(['v2']);
      expect((await read(cluster, deployment('recreated'))).spec.selector.matchLabels).toEqual({ app: 'b' });
      expect(await read(cluster, old)).toBeUndefined();
    });

    it("reads a cluster's own folder, reports a failure as an Event, and obeys a pause", async () => {
      const [shared, own] = [configMap(uniqueName('shared')), configMap(uniqueName('own'))];
      const { name, directory, run } = newProject(
        { 'manifests/a.yaml': shared, 'lab/a.yaml': [own, configMap('Bad')] },
        { clusters: { lab: { manifests: 'lab' } } },
      );
      const deployed = await deploy(directory, { lab: both.proxy });
      await expect(deployed.invoke('reconcile')).rejects.toThrow('ConfigMap default/Bad');
      expect([await read(cluster, shared), (await read(cluster, own)).kind]).toEqual([undefined, 'ConfigMap']);
      expect(
        await cluster.client.list(Event, {
          fields: { reason: 'ApplyFailed', 'involvedObject.name': `podless-${name}` },
        }),
      ).toMatchObject([
        { involvedObject: { name: `podless-${name}` }, message: expect.stringContaining('default/Bad') },
      ]);
      await cluster.client.apply(configMap('pause', `podless-${name}`, { apply: 'true' }));
      await cluster.client.delete(ConfigMap, own.metadata);
      await deployed.invoke('reconcile');
      expect(await run('apply', '--cluster', 'lab')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('paused'),
      });
      expect(await read(cluster, own)).toBeUndefined();
      expect((await run('apply', '--cluster', 'lab', '--ignore-pause')).stdout).toContain('1 created');
    });

    it('reports a conflict as a failure, an Event and a finding of doctor', async () => {
      const map = configMap(uniqueName('map'), 'default', { a: 'ours' });
      const hook = configMap(uniqueName('hook'), 'default', {}, { annotations: { 'kluctl.io/hook': 'pre-deploy' } });
      const { name, directory, run } = newProject({ 'manifests/a.yaml': [map, hook] });
      const deployed = await deploy(directory, both.proxy);
      await deployed.invoke('reconcile');
      const applied = await readApplied(cluster.client, name);
      expect(applied).toEqual({
        revision: expect.stringMatching(/\+\w{8}$/),
        failed: false,
        labels: { 'podless.dev/applied-by': name },
        objects: [{ ...map, data: undefined }],
      });
      await patchAs(cluster, 'Mozilla', map, { data: { a: 'theirs' } });
      await expect(deployed.invoke('reconcile')).rejects.toThrow('Mozilla set another value in data.a');
      expect(await cluster.client.list(Event, { fields: { reason: 'ApplyConflict' } })).toHaveLength(1);
      expect(await readApplied(cluster.client, name)).toEqual({
        ...applied,
        failed: true,
        incomplete: `conflict ConfigMap default/${map.metadata.name}`,
      });
      const [doctor, diff] = await Promise.all([run('doctor', '--json'), run('diff')]);
      expect(doctor.stdout).toMatch(/"fix": ?"annotate the manifest with kluctl.io\/force-apply-field: 'data.a'/);
      expect(diff).toMatchObject({ code: 1, stdout: expect.stringContaining('1 conflict') });
    });

    it('needs no install for a generated ConfigMap or Secret, nor for a namespace that was deleted', async () => {
      const [ns, doomed] = [uniqueName('made'), await createNamespace(cluster.client)];
      const literals = (value) => [{ name: 'settings', literals: [`a=${value}`] }];
      const kustomization = (value) => ({
        namespace: ns,
        configMapGenerator: literals(value),
        secretGenerator: literals(value),
      });
      const { name, directory, run } = newProject({
        'manifests/app/kustomization.yaml': kustomization(1),
        'manifests/all.yaml': [namespace(ns), configMap('map', doomed)],
      });
      const deployed = await deploy(directory, both.proxy);
      await deployed.invoke('reconcile');
      const roles = async () =>
        (
          await kubectl(cluster, [
            'get',
            'clusterroles,roles',
            '-n',
            ns,
            '-l',
            `podless.dev/rights-of=${name}`,
            '-o',
            'jsonpath={.items[*].rules}',
          ])
        ).stdout;
      const before = await roles();
      writeFiles(directory, { 'manifests/app/kustomization.yaml': kustomization(2) });
      await deployed.redeploy();
      expect(await roles()).toBe(before);
      await deployed.invoke('reconcile');
      expect(await cluster.client.list(ConfigMap, { namespace: ns })).toMatchObject([{ data: { a: '2' } }]);
      const elsewhere = await kubectl(cluster, [
        'auth',
        'can-i',
        'get',
        'secrets',
        '-n',
        'default',
        `--as=system:serviceaccount:podless-${name}:reconcile`,
      ]);
      expect(elsewhere.stdout.trim()).toBe('no');

      // This does what the namespace controller would.
      await kubectl(cluster, ['delete', 'configmaps,roles,rolebindings', '--all', '-n', doomed]);
      await cluster.client.delete(Namespace, { name: doomed });
      await cluster.client.replace({ ...(await read(cluster, namespace(doomed))), spec: {} }, 'finalize');
      writeFiles(directory, { 'manifests/all.yaml': namespace(ns) });
      expect((await run('install')).code).toBe(0);
      await deployed.redeploy();
      expect(await read(cluster, namespace(doomed))).toBeUndefined();
      await deployed.invoke('reconcile');
    });

    it.each(['function', 'CLI'])(
      'removes, through the %s, a dead webhook of its own that refuses the Lease',
      async (way) => {
        const stays = configMap(uniqueName('stays'));
        const { name, directory, run } = newProject({ 'manifests/a.yaml': stays });
        const guard = deadWebhook(name, 'default', ['none'], [`podless-${name}`]);
        writeFiles(directory, { 'manifests/guard.yaml': guard });
        const deployed = await deploy(directory, both.proxy);
        await deployed.invoke('reconcile');
        rmSync(join(directory, 'manifests/guard.yaml'));
        await deployed.redeploy();
        await patchAs(cluster, 'kubectl-edit', guard, [
          { op: 'replace', path: '/webhooks/0/rules/0/resources', value: ['*'] },
        ]);
        await untilRefused(cluster, `podless-${name}`);
        if (way === 'function') await deployed.invoke('reconcile');
        else
          expect(await run('apply')).toMatchObject({ code: 0, stderr: expect.stringContaining('without the Lease') });
        expect(await read(cluster, guard)).toBeUndefined();
      },
    );

    it('shares its work with the CLI, which leaves the registered converter in place', async () => {
      const things = crd('Thing', { group: `${uniqueName('g')}.example.com`, versions: ['v1', 'v2'] });
      const kinds = ['v1', 'v2'].map((version) =>
        JSON.stringify({ apiVersion: `${things.spec.group}/${version}`, kind: 'Thing' }),
      );
      const { directory, run } = newProject({
        'crds/things.yaml': things,
        'hooks/convert.ts': `import { convert } from 'podless';
          export const v2 = convert(${kinds}, {
            up: (thing) => ({ ...thing, spec: { count: thing.spec?.size } }),
            down: (thing) => ({ ...thing, spec: { size: thing.spec?.count } }) });`,
        'manifests/one.yaml': instance(things, 'one', 'default', { count: 1 }, 'v2'),
      });
      const deployed = await deploy(directory, both.proxy, ['reconcile', 'convert']);
      await deployed.invoke('reconcile');
      both.proxy.reset();
      expect((await run('apply')).stdout).toContain('2 unchanged');
      expect(both.proxy.writes()).toEqual([]);
      writeFiles(directory, {
        'crds/things.yaml': annotated(things, { a: 'b' }),
        'manifests/one.yaml': instance(things, 'one', 'default', { count: 2 }, 'v2'),
      });
      expect((await run('apply')).stdout).toContain('2 configured');
      expect((await read(cluster, instance(things, 'one', 'default'))).spec).toEqual({ size: 2 });
      await deployed.stop();
      expect(await run('apply')).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('converter of its kind does not answer'),
      });
    });
  });

  describe('the CLI', () => {
    it('shows a diff with no Secret value, applies it, and then finds none', async () => {
      const ns = uniqueName('made');
      const manifests = (version) => [
        namespace(ns),
        configMap('map', ns, { same: 'a', version: `v${version}\u001b[2J` }),
        secret('password', ns, { same: 'hunter2-same', changes: `hunter2-${version}` }),
        configMap(`only-${version}`, ns),
      ];
      const { directory, run } = newProject({ 'manifests/all.yaml': manifests(1) });
      const first = await run('diff');
      expect(first).toMatchObject({ code: 1, stdout: expect.stringContaining('4 created') });
      expect(both.proxy.writes()).toEqual([]);
      expect((await run('apply')).code).toBe(0);
      writeFiles(directory, { 'manifests/all.yaml': manifests(2) });
      const [second, json] = await Promise.all([run('diff'), run('diff', '--json')]);
      expect(second.stdout).toContain(`-  changes: '*** (before)'\n+  changes: '*** (after)'\n   same: '***'`);
      expect(second.stdout).toMatch(/^- {2}version: "v1.*\n\+ {2}version: "v2/m);
      expect(JSON.parse(json.stdout).changes.map(({ action, name }) => `${action} ${name}`)).toEqual([
        'configured map',
        'deleted only-1',
        'created only-2',
        'configured password',
      ]);
      expect([first, second, json].map(({ stdout }) => stdout).join()).not.toMatch(/hunter2|aHVudGVyMi/);
      expect(second.stdout).not.toContain('\u001b');
      expect(JSON.parse((await run('apply', '--dry-run', '--json')).stdout)).toMatchObject({
        dryRun: true,
        counts: { deleted: 1 },
      });
      expect((await run('apply')).stdout).toBe(`configured ConfigMap ${ns}/map
deleted    ConfigMap ${ns}/only-1
created    ConfigMap ${ns}/only-2
configured Secret ${ns}/password
1 created, 2 configured, 1 unchanged, 1 deleted, 0 failed
`);
      expect((await run('diff')).code).toBe(0);
    });

    it('takes filters as flags, and with --wait fails until every object is ready', async () => {
      const ns = await createNamespace(cluster.client);
      const { run } = newProject(
        {
          'manifests/deployment.yaml': { deployments: [{ path: 'web' }, { path: 'other' }] },
          'manifests/web/a.yaml': deployment('web', ns),
          'manifests/other/a.yaml': configMap('other', ns),
        },
        { apply: { waitSeconds: 0.3 } },
      );
      expect(await run('apply', '--include-tag', 'web', '--wait')).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('not ready after 0.3 s'),
      });
      expect(await read(cluster, configMap('other', ns))).toBeUndefined();
      await rollOut(cluster, deployment('web', ns));
      expect(await run('apply', '--exclude-dir', 'other', '--wait')).toMatchObject({
        code: 0,
        stdout: '0 created, 0 configured, 1 unchanged, 0 deleted, 0 failed\n',
      });
    });

    it('exits with 1 on a refusal and 2 on unreadable input, naming the file', async () => {
      const { directory, run } = newProject({ 'manifests/a.yaml': configMap('Bad') });
      expect(await run('apply')).toMatchObject({
        code: 1,
        stdout: expect.stringContaining('default/Bad (manifests/a.yaml:1)'),
      });
      writeFiles(directory, { 'manifests/b.yaml': 'a: [' });
      expect(await run('apply')).toMatchObject({ code: 2, stderr: expect.stringContaining('manifests/b.yaml:') });
    });

    it('waits for the Lease, and frees it when interrupted', async () => {
      const waited = annotated(deployment(uniqueName('web')), { 'kluctl.io/wait-readiness': 'true' });
      const { name, args } = newProject({ 'manifests/a.yaml': waited });
      const target = { name: 'reconcile', namespace: `podless-${name}` };
      await ensureStateNamespace(cluster.client, name);
      const lease = await acquireLease(cluster.client, target);
      const { child, output, done } = startPodless(args(['apply']));
      await expect.poll(() => output.stderr).toContain('waiting for another run');
      expect(await read(cluster, waited)).toBeUndefined();
      await lease.release();
      await expect.poll(() => output.stderr).toContain('waiting for Deployment');
      child.kill('SIGINT');
      expect(await done).toMatchObject({ code: 1, stdout: expect.stringContaining('1 waiting') });
      const { spec, metadata } = await cluster.client.get(Lease, target);
      expect([spec.holderIdentity, metadata.annotations]).toEqual([undefined, undefined]);
    });
  });
});
