// A cold start whose first review reads the cluster, by each way of signing in, beside a bare process that makes the
// same one request. AWS is a stand-in on loopback, so its network time is not in these figures.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildFunctions } from '../../lib/build/functions.ts';
import { printKubeconfig } from '../../lib/kube/print-kubeconfig.ts';
import { loadProject } from '../../lib/project/load.ts';
import { startAws } from '../aws/aws.ts';
import { startEks } from '../aws/eks.ts';
import { checkedMap, teamHook } from '../aws/service.ts';
import { exec } from '../support/cli.ts';
import { scratchFolder, writeFiles, writeProject } from '../support/project.ts';
import { admissionReview, httpEvent, routePath } from '../support/review.ts';
import { ms, report, sideBySide } from './measure.ts';

const secret = 's'.repeat(48);
const eks = { name: 'prod', region: 'us-east-1' };
const aws = await startAws();
const cluster = await startEks(aws, eks);
const { server, token, certificate } = cluster;
aws.parameters.set('us-east-1 /shop/lab/validate', { Value: printKubeconfig({ server, token, ca: certificate.cert }) });

const clusters = {
  known: { eks: { ...eks, ...cluster.address } },
  asked: { eks },
  ssm: { kubeconfigPrefix: '/shop/lab' },
};
const project = await loadProject(
  writeProject({ 'podless.yaml': { name: 'shop', clusters }, 'hooks/team.ts': teamHook() }),
);
const target = {
  functions: ['validate'],
  clusters: project.clusters,
  outDirectory: scratchFolder(),
  platform: 'lambda',
};
const [{ folder }] = await buildFunctions(project, target);

const scratch = writeFiles(scratchFolder(), {
  'bare.mjs': `
    const options = ${JSON.stringify({ ca: certificate.cert, headers: { authorization: `Bearer ${token}` } })};
    export const handler = () => new Promise((resolve) =>
      process.getBuiltinModule('node:https').get('${server}/api/v1/namespaces/default', options, (answer) =>
        answer.resume().on('end', () => resolve({ body: answer.statusCode === 200 && 'needs a team' }))));`,
});

const firstReview = (name, module = join(folder, 'index.mjs')) => {
  const eventFile = join(scratch, `${name}.json`);
  const event = httpEvent(routePath(secret, 'validate', 'hasTeam', name), admissionReview(checkedMap()));
  writeFileSync(eventFile, JSON.stringify(event));
  return async () => {
    const started = performance.now();
    const { stderr } = await exec(
      process.execPath,
      [join(import.meta.dirname, 'webhooks/one-review.js'), eventFile, module],
      {
        env: { ...aws.env, PODLESS_SECRETS: secret },
      },
    );
    assert.match(stderr, /needs a team/);
    return performance.now() - started;
  };
};

try {
  const { bare, ...ways } = await sideBySide(21, {
    bare: firstReview('bare', join(scratch, 'bare.mjs')),
    'EKS with its endpoint given': firstReview('known'),
    'EKS by its name': firstReview('asked'),
    'a kubeconfig from SSM': firstReview('ssm'),
  });
  for (const [way, took] of Object.entries(ways)) {
    report(`first review that reads the cluster, ${way}`, took / bare, 'x', {
      detail: `${ms(took)} against ${ms(bare)}`,
    });
  }
} finally {
  aws.stop();
  await cluster.stop();
}
