import { existsSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { cacheFolder } from '../../../launcher/programs.js';
import { buildFunctions } from '../../../lib/build/functions.ts';
import { FunctionProcess } from '../../../lib/dev/local/function-process.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { configMap } from '../../support/objects.ts';
import { scratchFolder, writeFiles, writeProject } from '../../support/project.ts';
import { admissionReview, httpEvent, routePath } from '../../support/review.ts';
import { executable } from '../support.ts';
import { startup, validating } from './support.ts';

describe('packages', () => {
  async function build(directory, functions, platform = 'local') {
    const project = await loadProject(directory);
    const target = { functions, clusters: [project.settings], outDirectory: scratchFolder(), platform };
    return (await buildFunctions(project, target)).map(({ folder }) => folder);
  }
  const programsIn = (folder) => readdirSync(join(folder, 'shell/bin')).sort();

  test('a function without shell hooks holds nothing for them', async () => {
    const module = `import { validate } from 'podless'; import { Pod } from 'podless/kinds';
      export const any = validate(Pod, () => {});`;
    const [validate, events] = await build(writeProject({ 'hooks/a.ts': module, 'hooks/b.sh': startup }), [
      'validate',
      'events',
    ]);
    const mentionsShell = (folder) =>
      readdirSync(folder).some((name) => /\.mjs$/.test(name) && readFileSync(join(folder, name)).includes('BINDING_'));
    expect([existsSync(join(validate, 'shell')), mentionsShell(validate)]).toEqual([false, false]);
    expect([programsIn(events), mentionsShell(events)]).toEqual([['jq'], true]);
  });

  test.runIf(process.platform === 'linux' && process.arch === 'x64')(
    "Lambda's package runs its hooks by itself, wherever it is put, and is not written to",
    async () => {
      const directory = writeProject({
        'hooks/lib/answer.sh': 'answer() { jq -n --arg message "$1" \'{$message}\' >"$VALIDATING_RESPONSE_PATH"; }',
        'hooks/a.sh': executable(
          { kubernetesValidating: [validating()] },
          `source /shell_lib.sh; source /hooks/lib/answer.sh; touch scratch
          answer "$(jq --version) $(kubectl version --client | head -1) $(ldd "$(realpath "$(command -v jq)")" || :)"`,
        ),
      });
      const [built] = await build(directory, ['validate'], 'lambda');
      const folder = join(scratchFolder(), 'task');
      renameSync(built, folder);
      rmSync(directory, { recursive: true });
      const before = readdirSync(folder, { recursive: true });
      const secret = 's'.repeat(24);
      const env = { PATH: '/usr/bin:/bin', PODLESS_SECRETS: secret };
      const lambda = new FunctionProcess({ folder, env, timeoutMs: 60_000, onLine() {} });
      onTestFinished(() => lambda.kill());
      const event = httpEvent(routePath(secret, 'validate', 'a.example.com'), admissionReview(configMap('a')));
      const { message } = JSON.parse((await lambda.invoke(event)).body).response.status;
      expect(message).toMatch(/^a.example.com: jq-1\.8\S* Client Version: v1\.34/);
      expect(message).not.toContain(cacheFolder());
      expect(readdirSync(folder, { recursive: true })).toEqual(before);
    },
  );

  test('kubectl goes to the functions whose hooks name it, by themselves or through other files', async () => {
    const directory = writeProject({
      'hooks/a.sh': executable({ onStartup: 1 }, 'kubectl get pods'),
      'hooks/b.sh': executable({ kubernetesValidating: [validating()] }),
      'hooks/c.sh': executable({ kubernetesMutating: [validating({ name: 'c.example.com' })] }, './a.sh'),
    });
    const both = ['jq', 'kubectl'];
    expect((await build(directory, ['events', 'validate', 'mutate'])).map(programsIn)).toEqual([both, ['jq'], both]);
    writeFiles(directory, { 'hooks/lib/k.sh': 'k() { kubectl "$@"; }' });
    expect((await build(directory, ['validate'])).map(programsIn)).toEqual([both]);
  });
});
