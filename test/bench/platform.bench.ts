import assert from 'node:assert/strict';
import pMap from 'p-map';
import { startCluster } from '../../lib/dev/local/cluster.ts';
import { loadObjects } from '../../lib/testing/index.ts';
import { apiVersion, binding, cluster, environment, platform, repo, runtime } from '../e2e/platform/objects.ts';
import { createNamespace } from '../support/objects.ts';
import { admissionReview, httpEvent, routePath } from '../support/review.ts';
import { deployStack } from '../support/stack.ts';
import { ms, report, sideBySide, timed } from './measure.ts';

const products = 100;
const plurals = ['deploymentruntimes', 'environments', 'clusters', 'coderepoes', 'coderepobindings'];
const range = (length: number) => [...Array(length).keys()];

const api = await startCluster();
let stack;
try {
  const createAll = (objects) => pMap(objects, (object) => api.client.create(object), { concurrency: 20 });
  const listAll = () =>
    Promise.all(plurals.map((plural) => api.client.api.request({ path: `/apis/${apiVersion}/${plural}` })));
  await createAll(loadObjects(`${platform}/crds`));
  await pMap(range(products), (p) => createNamespace(api.client, `p${p}`), { concurrency: 20 });
  while (!(await listAll().catch(() => undefined))) await api.client.api.deadline.sleep(100);
  await createAll([
    ...range(10).map((c) => cluster(`c${c}`)),
    ...range(products).flatMap((p) => [
      environment(`p${p}`, 'e', `c${p % 10}`),
      repo(`p${p}`, `r${p}`),
      binding(`p${p}`, `r${p}`, `p${p}`),
    ]),
  ]);

  // Nothing is registered: the packaged function is called directly, under its own rights.
  stack = await deployStack(platform, api, ['validate']);
  const path = routePath(stack.stack.endpoint.secret, 'validate', 'deploymentRuntime');
  const review = async (namespaces) => {
    const event = httpEvent(path, admissionReview(runtime('p0', 'r0', { name: 'new', namespaces })));
    return JSON.parse((await stack.stack.process('validate').invoke(event)).body).response;
  };

  let stored = 0;
  for (const count of [100, 1000, 10_000]) {
    await createAll(
      range(count)
        .slice(stored)
        .map((n) =>
          runtime(`p${n % products}`, `r${n % products}`, {
            name: `web-${n}`,
            path: `apps/${n}`,
            namespaces: [`n${n}`],
          }),
        ),
    );
    stored = count;
    assert.equal((await listAll())[0].items.length, count);
    assert.match((await review(['n10'])).status.message, /namespaces \[n10\] is used by other product/);
    const { floor, podless } = await sideBySide(count > 1000 ? 5 : 31, {
      floor: () => timed(listAll),
      podless: () => timed(async () => assert.ok((await review(['free'])).allowed)),
    });
    report(
      `a DeploymentRuntime review among ${count}, against one concurrent list of each kind`,
      podless / floor,
      'x',
      {
        atMost: count === 1000 ? 1.5 : 0,
        detail: `${ms(podless)}, ${ms(floor)}`,
      },
    );
  }
} finally {
  await stack?.stop();
  await api.stop();
}
