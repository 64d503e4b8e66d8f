import { startApiServer } from 'podless/testing';
import { expect, test } from 'vitest';
import { pod } from '../support/objects.ts';
import { writeProject } from '../support/project.ts';

test("startApiServer serves a project's hooks", async () => {
  const project = writeProject({
    'hooks/no.ts': `import { deny, validate } from 'podless'; import { Pod } from 'podless/kinds';
      export const none = validate(Pod, () => deny('no Pods'));`,
  });
  const server = await startApiServer({ project });
  try {
    await expect(server.kube.apply(pod('web'))).rejects.toThrow('none: no Pods');
  } finally {
    await server.stop();
  }
});
