// Pepr, installed outside our dependencies, with the same policies as the podless project beside it.
import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder } from '#launcher/programs.js';
import { crd, createNamespace } from '../../support/objects.ts';

const module = `
// Pepr waits a random 0 to 3 s before it serves. That is by design, so it is left out of the comparison.
Math.random = () => 0;
const { PeprModule, Capability, K8s, a, kind } = require('pepr');
const rules = process.env.RULES && require(process.env.RULES);
const policies = new Capability({ name: 'bench', description: 'bench' });
policies.When(a.Pod).IsCreatedOrUpdated().Validate(async (request) => {
  if (process.env.READS && !(await K8s(kind.Namespace).Get(request.Raw.metadata.namespace)).metadata.labels.team) return request.Deny('no team');
  if (rules) {
    const findings = rules.findings(request.Raw);
    return findings.length > 0 ? request.Deny(findings.map(({ message }) => message).join('; ')) : request.Approve();
  }
  const privileged = request.Raw.spec.containers.find((container) => container.securityContext?.privileged);
  return privileged ? request.Deny(privileged.name + ' is privileged') : request.Approve();
});
policies.When(a.Pod).IsCreatedOrUpdated().Mutate((request) => { request.SetLabel('checked', 'true'); });
const pepr = { uuid: 'bench', onError: 'reject', webhookTimeout: 10, alwaysIgnore: { namespaces: [] } };
new PeprModule({ description: 'bench', pepr }, [policies], { deferStart: true }).start({ host: '127.0.0.1', port: Number(process.env.PORT) });
`;

export async function preparePepr(cluster) {
  const folder = join(cacheFolder(), 'pepr');
  const manifest = join(folder, 'node_modules/pepr/package.json');
  mkdirSync(folder, { recursive: true });
  if (!existsSync(manifest))
    execFileSync('npm', ['install', '--prefix', folder, '--ignore-scripts', '--loglevel=error', 'pepr@latest']);
  writeFileSync(join(folder, 'module.cjs'), module);

  // It serves nothing until it has read its store.
  const store = { apiVersion: 'pepr.dev/v1', kind: 'PeprStore' };
  await createNamespace(cluster.client, 'pepr-system');
  await cluster.client.create(crd(store.kind, { group: 'pepr.dev' }));
  while (!(await cluster.client.served(store)));
  for (const name of ['pepr-bench-store', 'pepr-bench-schedule']) {
    await cluster.client.create({
      ...store,
      metadata: { name, namespace: 'pepr-system', labels: { a: 'b' } },
      data: { __pepr_do_not_delete__: 'k-thx-bye' },
    });
  }
  return {
    version: JSON.parse(readFileSync(manifest, 'utf8')).version,
    args: [join(folder, 'module.cjs')],
    env: { KUBECONFIG: cluster.kubeconfig, PEPR_API_PATH: 'p', LOG_LEVEL: 'warn', NODE_ENV: 'production' },
  };
}
