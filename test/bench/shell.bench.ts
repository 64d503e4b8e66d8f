// What podless adds to a shell hook, against running the same executable, or the same jq program, directly.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { buildFunctions } from '../../lib/build/functions.ts';
import { FunctionProcess } from '../../lib/dev/local/function-process.ts';
import { loadProject } from '../../lib/project/load.ts';
import { programPath } from '../../lib/shell/config/programs.ts';
import { applyFilter } from '../../lib/shell/run/jq.ts';
import { executable, rule } from '../shell/support.ts';
import { configMap, pod } from '../support/objects.ts';
import { scratchFolder, writeProject } from '../support/project.ts';
import { admissionReview, httpEvent, routePath } from '../support/review.ts';
import { ms, report, sideBySide, timed } from './measure.ts';

const run = promisify(execFile);
const jq = await programPath('jq', 'local');
const compared = (name, { ours, floor }, what) =>
  report(name, ours / floor, 'x', { detail: `${ms(ours)} against ${ms(floor)} for ${what}` });

const directory = writeProject({
  'hooks/a.sh': executable(
    { kubernetesValidating: [{ name: 'a.example.com', rules: [rule('configmaps')] }] },
    `jq '{message: .[0].review.request.object.metadata.name}' "$BINDING_CONTEXT_PATH" >"$VALIDATING_RESPONSE_PATH"`,
  ),
});
const project = await loadProject(directory);
const target = {
  functions: ['validate'],
  clusters: [project.settings],
  outDirectory: scratchFolder(),
  platform: 'local',
};
const [{ folder }] = await buildFunctions(project, target);
const secret = 's'.repeat(24);
const env = { PATH: `${dirname(jq)}:${process.env.PATH}`, PODLESS_SECRETS: secret };
const lambda = new FunctionProcess({ folder, env, timeoutMs: 30_000, onLine() {} });

for (const [size, keys] of [
  ['1 KB', 10],
  ['500 KB', 5000],
]) {
  const data = Object.fromEntries(Array.from({ length: keys }, (_, index) => [`key-${index}`, 'x'.repeat(90)]));
  const review = admissionReview(configMap('probe', 'default', data));
  const event = httpEvent(routePath(secret, 'validate', 'a.example.com'), review);
  const files = { BINDING_CONTEXT_PATH: join(directory, 'in'), VALIDATING_RESPONSE_PATH: join(directory, 'out') };
  async function direct() {
    writeFileSync(files.BINDING_CONTEXT_PATH, JSON.stringify([{ review }]));
    await run(join(directory, 'hooks/a.sh'), { env: { ...env, ...files } });
    assert.equal(JSON.parse(readFileSync(files.VALIDATING_RESPONSE_PATH, 'utf8')).message, 'probe');
  }
  const reviewed = async () => assert.match((await lambda.invoke(event)).body, /a.example.com: probe/);
  const times = await sideBySide(60, { ours: () => timed(reviewed), floor: () => timed(direct) });
  compared(`shell review, ${size}`, times, 'spawning the hook');
}
await lambda.kill();

const filter = '{name: .metadata.name, images: [.spec.containers[].image]}';
for (const count of [1000, 10_000]) {
  const pods = Array.from({ length: count }, (_, index) =>
    pod(`p-${index}`, 'default', { args: Array(40).fill('--flag') }),
  );
  const check = (results) =>
    assert.deepEqual(results[count - 1], { name: `p-${count - 1}`, images: ['registry.example/app:1'] });
  async function native() {
    const running = run(jq, ['-c', `map(${filter})`], { maxBuffer: 1e8 });
    running.child.stdin.end(JSON.stringify(pods));
    check(JSON.parse((await running).stdout));
  }
  const times = await sideBySide(7, {
    ours: () => timed(() => applyFilter(filter, pods).then(check)),
    floor: () => timed(native),
  });
  compared(`jqFilter, ${count} Pods`, times, 'one call of native jq');
}
