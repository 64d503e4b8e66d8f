// `podless check` beside `kyverno apply`, as whole processes, under the restricted Pod Security Standard.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { binFolder } from '../../launcher/programs.js';
import { pod as largePod } from '../admission/prefilter/corpus/cases.ts';
import { exec } from '../support/cli.ts';
import { pod } from '../support/objects.ts';
import { dataFolder, scratchFolder, writeFiles, writeProject } from '../support/project.ts';
import { ms, report, sideBySide, timed } from './measure.ts';

if (!dataFolder) {
  console.log("skipped: Kyverno's policies are in the folder that PODLESS_DATA names");
  process.exit();
}

const kyverno = join(await binFolder({ name: 'kyverno-cli-1.17.1', conda: ['kyverno-cli=1.17.1'] }), 'kyverno');
const project = writeProject({
  'hooks/pss.ts': `import { podSecurity } from 'podless/policies';
    export const pss = podSecurity({ level: 'restricted' });`,
});

const smallPod = pod('web', 'shop', {
  securityContext: {
    allowPrivilegeEscalation: false,
    runAsNonRoot: true,
    capabilities: { drop: ['ALL'] },
    seccompProfile: { type: 'RuntimeDefault' },
  },
});

/** One in ten breaks one rule. */
const copiesOf = ({ metadata, spec }, count: number) =>
  Array.from({ length: count }, (_, index) => ({
    ...smallPod,
    metadata: { ...metadata, name: `web-${index}` },
    spec: { ...spec, hostPID: index % 10 === 9 || undefined },
  }));

const run = (program: string, args: string[], answer: string) => () =>
  timed(async () => {
    const { stdout, stderr } = await exec(program, args);
    assert.ok(stdout.trim().split('\n').at(-1).includes(answer), stdout.slice(-200) + stderr);
  });

for (const [name, original, count, rounds, atLeast] of [
  ['1 Pod of three containers', largePod, 1, 21, 2],
  ['1,000 Pods of one container', smallPod, 1000, 5, 15],
  ['1,000 Pods of three containers', largePod, 1000, 5, 15],
]) {
  const file = join(writeFiles(scratchFolder(), { 'pods.yaml': copiesOf(original, count) }), 'pods.yaml');
  const denied = Math.floor(count / 10);
  const { own, peer } = await sideBySide(rounds, {
    own: run(process.execPath, ['bin/podless.js', 'check', file, '--project', project], `checked: ${denied} denied`),
    peer: run(
      kyverno,
      ['apply', join(dataFolder, 'kyverno/classic'), '--resource', file],
      `fail: ${denied}, warn: 0, error: 0`,
    ),
  });
  report(`check of ${name}, against kyverno apply`, peer / own, 'x', { atLeast, detail: `${ms(own)}, ${ms(peer)}` });
}
