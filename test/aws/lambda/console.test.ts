import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { buildFunctions } from '../../../lib/build/functions.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { exec } from '../../support/cli.ts';
import { scratchFolder, writeProject } from '../../support/project.ts';

test("a method of Lambda's own console that a hook keeps as it loads is masked", async () => {
  const project = await loadProject(
    writeProject({
      'hooks/keeps.ts': `import { validate } from 'podless'; import { Secret } from 'podless/kinds';
        globalThis.kept = console.log;
        export const keeps = validate(Secret, () => {});`,
    }),
  );
  const target = {
    functions: ['validate'],
    clusters: [project.settings],
    outDirectory: scratchFolder(),
    platform: 'local',
  };
  const [{ folder }] = await buildFunctions(project, target);
  // The runtime replaces the console's methods before it loads the handler, and they do not use stdout.
  const script = `const printed = []; console.log = (text) => printed.push(text);
    await import(${JSON.stringify(pathToFileURL(`${folder}/index.mjs`))});
    podlessSecrets.add([{ stringData: { key: 'hunter2' } }]);
    kept('got hunter2');
    process.stdout.write(printed.join());`;
  expect(await exec(process.execPath, ['--input-type=module', '-e', script])).toMatchObject({ stdout: 'got ***' });
});
