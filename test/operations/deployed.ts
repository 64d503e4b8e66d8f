import { afterAll, beforeAll, expect, vi } from 'vitest';
import { functionNames } from '../../lib/core/names.ts';
import { startAws } from '../aws/aws.ts';
import { serviceFile, teamHook, verdictOf } from '../aws/service.ts';
import { podless } from '../support/cli.ts';
import { configMap, crd } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';
import { deployStack } from '../support/stack.ts';

/** Runs podless commands against the cluster. `json` gives what one prints with --json. */
export function commandsFor(cluster) {
  const cli = (project, ...args) => podless([...args, '--project', project, '--kubeconfig', cluster.kubeconfig]);

  async function json(project, ...args) {
    const { stdout, stderr } = await cli(project, ...args, '--json');
    expect(stdout, stderr).not.toBe('');
    return JSON.parse(stdout);
  }

  return { cli, json };
}

export const Widget = { apiVersion: 'example.com/v1', kind: 'Widget' };
export const settings = { name: 'shop', clusters: { lab: { kubeconfigPrefix: '/shop/lab' } } };
export const widget = { name: 'one', namespace: 'default' };

/** Installs and deploys a project with every function, as the cluster `lab`, for the tests of one file. */
export function useDeployedStack(cluster) {
  const project = writeProject({
    'podless.yaml': settings,
    'crds/widget.yaml': crd('Widget', { versions: ['v1', 'v2'] }),
    'manifests/kept.yaml': configMap('kept'),
    'hooks/team.ts': teamHook(),
    'hooks/widget.ts': `
      import { convert, watch } from 'podless';
      const Widget = ${JSON.stringify(Widget)};
      export const toV2 = convert(Widget, { ...Widget, apiVersion: 'example.com/v2' }, { up: (w) => w, down: (w) => w });
      export const tidy = watch(Widget, { finalizer: true }, () => {});`,
    ...serviceFile(),
  });
  const verdict = () => verdictOf(cluster.client);
  const lab = (...args) => commandsFor(cluster).json(project, ...args, '--cluster', 'lab');
  const deployed = { project, verdict, lab, stack: undefined, aws: undefined };

  beforeAll(async () => {
    deployed.aws = await startAws();
    for (const [name, value] of Object.entries({ ...deployed.aws.env, KUBECONFIG: cluster.kubeconfig }))
      vi.stubEnv(name, value);
    await lab('install');
    deployed.stack = await deployStack(project, { lab: cluster }, [...functionNames]);
    await deployed.stack.invoke('reconcile');
    await cluster.client.create({ ...Widget, metadata: widget });
    for (const name of ['reconcile', 'status', 'audit']) await deployed.stack.invoke(name);
    // The Widget may have woken a run, which holds the Lease for a moment.
    const runEvents = async () => expect(await deployed.stack.invoke('events')).toEqual({ lab: { failures: [] } });
    await vi.waitFor(runEvents, { timeout: 60_000, interval: 250 });
  });
  afterAll(() => Promise.all([deployed.stack?.stop(), deployed.aws.stop(), vi.unstubAllEnvs()]));
  return deployed;
}
