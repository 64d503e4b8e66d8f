import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseYaml } from '../../lib/core/yaml/index.ts';
import { exec } from '../support/cli.ts';
import { root } from '../support/project.ts';

const plugin = join(root, 'lib/aws/plugin/index.ts');

export const readServiceFile = (folder) =>
  parseYaml(readFileSync(join(folder, 'serverless.yml'), 'utf8'), 'serverless.yml')[0].value;

/** The files of a service. Through a .mjs file Node runs the plugin's source, so no test depends on a fresh dist/. */
export const withPluginSource = (service) => ({
  'serverless.yml': { ...service, plugins: ['./plugin.mjs'] },
  'plugin.mjs': `export { default } from ${JSON.stringify(plugin)};`,
});

/** A new project's serverless.yml. `edit` may change it. */
export function serviceFile(edit = (_service) => {}) {
  const service = { ...readServiceFile(join(root, 'template')), service: 'shop' };
  edit(service);
  return withPluginSource(service);
}

/** What the plugin tells its child, for calling a task in this process. */
export function serviceOf(directory, edit?) {
  const { functions, provider } = serviceFile(edit)['serverless.yml'];
  const entries = Object.entries(functions).map(([key, one]) => [
    key,
    { logicalId: key, definition: { name: `shop-dev-${key}`, ...one } },
  ]);
  return {
    directory,
    configFile: 'serverless.yml',
    project: directory,
    stage: 'dev',
    region: 'us-east-1',
    hasRegionFlag: true,
    stackName: 'shop-dev',
    provider,
    functions: Object.fromEntries(entries),
  };
}

/** Gives `output`, which is both streams. */
export async function serverless(cwd, args, env) {
  const result = await exec(process.execPath, [join(root, 'node_modules/serverless/bin/serverless.js'), ...args], {
    cwd,
    env,
  });
  return { ...result, output: result.stdout + result.stderr };
}

export const teamHook = (options = '') => `
  import { deny, validate } from 'podless';
  import { ConfigMap, Namespace, Secret } from 'podless/kinds';
  export const hasTeam = validate(ConfigMap, { labels: { checked: 'yes' }, reads: [Namespace], ${options} }, async ({ object, kube, namespace, values }) => {
    if (object.data?.fail) throw new Error('asked to fail');
    const team = (await kube.get(Namespace, { name: namespace }))?.metadata.labels?.team;
    return team ? undefined : deny(values.message ?? 'needs a team');
  });`;

export const checkedMap = (namespace = 'default') => ({
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'probe', namespace, labels: { checked: 'yes' } },
});

/** `allowed`, or the API server's refusal. */
export const verdictOf = (client, object = checkedMap()) =>
  client
    .with({ dryRun: true })
    .create(object)
    .then(
      () => 'allowed',
      (error) => error.message,
    );
