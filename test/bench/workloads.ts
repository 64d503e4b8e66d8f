// What the benchmarks of `check` and `audit` share: the objects, and how a command is timed.
import assert from 'node:assert/strict';
import { platform } from '../e2e/platform/objects.ts';
import { exec } from '../support/cli.ts';
import { deployment, pod } from '../support/objects.ts';
import { ms, report, timed } from './measure.ts';

export const namespaces = Array.from({ length: 50 }, (_, index) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: `team-${index}`, labels: { team: `team-${index}` } },
}));

/** Pods and Deployments in turn, which all go through a mutator and a validator. One in ten is privileged. */
export const workloads = (count: number) =>
  Array.from({ length: count }, (_, index) =>
    (index % 2 ? deployment : pod)(`app-${index}`, `team-${index % namespaces.length}`, {
      ports: [{ containerPort: 8080 }],
      env: [{ name: 'INDEX', value: String(index) }],
      resources: { limits: { cpu: '500m', memory: '128Mi' } },
      securityContext: { privileged: index % 10 === 0 },
    }),
  );

/** Times a whole process, whose last line must hold `answer`. */
export const node = (args: string[], answer: string) => () =>
  timed(async () => {
    const { stdout, stderr } = await exec(process.execPath, args);
    assert.ok(stdout.trim().split('\n').at(-1).includes(answer), stdout.slice(-200) + stderr);
  });

export const podless = (...args: string[]) => ['bin/podless.js', ...args, '--project', platform];

export function compare(name: string, { floor, own }) {
  report(name, own / floor, 'x', { detail: `${ms(own)}, ${ms(floor)}` });
}
