import type { FunctionName } from '../../lib/core/names.ts';
import { settingsFor } from '../../lib/core/settings/load.ts';
import { LocalStack } from '../../lib/dev/local/stack.ts';
import { loadProject } from '../../lib/project/load.ts';

/**
 * Packages a project's functions and runs them against a cluster or a proxy, or several by name. No schedule fires
 * by itself: call `invoke`.
 */
export async function deployStack(
  directory: string,
  clusters,
  functions: FunctionName[],
  { name = 'test-stack', env = {} } = {},
) {
  const lines: string[] = [];
  const stack = await LocalStack.start({ name, onLine: (_function, line) => lines.push(line) });
  const deployed = {
    stack,
    /** All that the functions printed. */
    lines,
    built: [],
    async redeploy() {
      const project = await loadProject(directory);
      const served = clusters.kubeconfig
        ? [{ settings: project.settings, kubeconfig: clusters.kubeconfig }]
        : Object.entries(clusters).map(([cluster, { kubeconfig }]) => ({
            settings: settingsFor(project, cluster),
            kubeconfig,
          }));
      deployed.built = await stack.deploy({ project, clusters: served, functions, env: () => env });
    },
    invoke: (name: FunctionName, timeoutMs?: number) => stack.process(name).invoke({}, timeoutMs),
    stop: () => stack.stop(),
  };
  await deployed.redeploy().catch(async (error) => {
    await stack.stop();
    throw error;
  });
  return deployed;
}
