import { afterAll, beforeAll, expect, test } from 'vitest';
import { Deployment, Namespace, Pod, ServiceAccount } from '../../lib/kube/kinds.ts';
import { startApiServer } from '../../lib/testing/index.ts';
import { createNamespace, deployment } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';

const hooks = `import { mutate } from 'podless'; import { Pod } from 'podless/kinds';
  export const creator = mutate(Pod, { operations: ['CREATE'] }, ({ object, userInfo }) => {
    object.metadata.annotations = { creator: userInfo.username };
  });`;

let server;
beforeAll(async () => {
  server = await startApiServer({ controllers: true, project: writeProject({ 'hooks/a.ts': hooks }) });
});
afterAll(() => server?.stop());

test("a Deployment's Pods are created by its controller, through the webhooks, and collected with it", async () => {
  const { kube } = server;
  const namespace = await createNamespace(kube);
  await kube.apply(deployment('web', namespace));
  const pods = () => kube.list(Pod, { namespace });
  await expect.poll(pods).toMatchObject([
    {
      metadata: { annotations: { creator: 'system:serviceaccount:kube-system:replicaset-controller' } },
      spec: { serviceAccountName: 'default' },
    },
  ]);
  await kube.delete(Deployment, { name: 'web', namespace });
  await expect.poll(pods).toEqual([]);
});

test('a namespace gets its ServiceAccount, and goes when it is deleted', async () => {
  const { kube } = server;
  const name = await createNamespace(kube);
  await expect.poll(() => kube.get(ServiceAccount, { name: 'default', namespace: name })).toBeDefined();
  await kube.delete(Namespace, { name });
  await expect.poll(() => kube.get(Namespace, { name })).toBeUndefined();
});
