import { describe, expect, test } from 'vitest';
import { settingsFor } from '../../../lib/core/settings/load.ts';
import { permissionsOf } from '../../../lib/rbac/permissions.ts';
import { executable } from '../support.ts';
import { converting, load, loadOne, validating } from './support.ts';

describe('permissions', () => {
  const kind = (name) => ({ apiVersion: 'v1', kind: name });
  const shell = { reads: [kind('Namespace')], writes: [kind('ConfigMap')] };
  const settings = (more = {}) => ({ 'podless.yaml': { name: 'test', shell, ...more } });
  const operations = 'echo >$KUBERNETES_PATCH_PATH';

  /** The resources on which a function has a verb, outside podless's own namespace. */
  async function mayDo(project, name, verb, cluster = undefined) {
    const permissions = await permissionsOf([name], { project, settings: settingsFor(project, cluster) });
    const grants = permissions.get(name).filter((grant) => grant.verb === verb && grant.namespace !== 'podless-test');
    return [
      ...new Set(grants.map(({ resource, namespace }) => resource + (namespace ? ` in ${namespace}` : ''))),
    ].sort();
  }

  test('events gets what its bindings select, and all of the shell settings', async () => {
    const kubernetes = [{ kind: 'secret', namespace: { nameSelector: { matchNames: ['a'] } } }];
    const project = await loadOne({ kubernetes }, settings());
    expect(await mayDo(project, 'events', 'list')).toEqual(['configmaps', 'namespaces', 'secrets in a']);
    expect(await mayDo(project, 'events', 'delete')).toEqual(['configmaps']);
  });

  test.each([
    ['shows no sign of writing', { kubernetesValidating: [validating()] }, ''],
    ['declares no side effects', { kubernetesValidating: [validating({ sideEffects: 'None' })] }, operations],
    ['shares a file with a binding that writes', { onStartup: 1, kubernetesValidating: [validating()] }, operations],
  ])('a webhook that %s may not write, and is not reported as recursive', async (_, config, body) => {
    const project = await load({ ...settings(), 'hooks/a.sh': executable(config, body) });
    expect(await mayDo(project, 'validate', 'create')).toEqual([]);
    expect(await mayDo(project, 'validate', 'list')).toEqual(['namespaces']);
    expect(project.warnings).toEqual([]);
  });

  test.each([
    ['declares side effects', { sideEffects: 'NoneOnDryRun' }, ''],
    ['is the only binding of a file that writes object operations', {}, operations],
  ])('a webhook that %s may write, with a warning if it reviews the same kind', async (_, more, body) => {
    const hook = executable({ kubernetesValidating: [validating(more)] }, body);
    const project = await load({ ...settings(), 'hooks/a.sh': hook });
    expect(await mayDo(project, 'validate', 'create')).toEqual(['configmaps']);
    expect(await mayDo(project, 'audit', 'create')).not.toContain('configmaps');
    expect(project.warnings).toEqual([expect.stringMatching(/reviews a kind that it may write/)]);
  });

  test('a converter gets no access to its own kind, and may not take snapshots of it', async () => {
    const reads = ['Thing', 'Other'].map((name) => ({ apiVersion: 'example.com/v1', kind: name }));
    const both = [converting(), converting({ name: 'other', crdName: 'others.example.com' })];
    const project = await loadOne({ kubernetesCustomResourceConversion: both }, settings({ shell: { reads } }));
    expect(project.hooks.map(({ options }) => options.reads)).toEqual([[reads[1]], [reads[0]]]);
    const recursive = {
      kubernetes: [{ name: 'all', ...reads[0] }],
      kubernetesCustomResourceConversion: [converting({ includeSnapshotsFrom: ['all'] })],
    };
    await expect(loadOne(recursive)).rejects.toThrow(/would call itself/);
  });

  test("a cluster's own shell settings replace the project's", async () => {
    const clusters = { lab: { kubeconfigPrefix: '/lab', shell: { writes: [kind('Service')] } } };
    const project = await loadOne({ onStartup: 1 }, settings({ clusters }));
    expect(await mayDo(project, 'events', 'delete', 'lab')).toEqual(['services']);
  });
});
