import { expect, test } from 'vitest';
import { loadProject } from '../../lib/project/load.ts';
import { writeProject } from '../support/project.ts';

const imports =
  "import { onStartup, schedule, watch } from 'podless'; import { Namespace, Pod, Secret } from 'podless/kinds';";

test.each([
  ['schedule("61 * * * *", run)', 'cron: Invalid value for minute: 61'],
  ['schedule("*/0 * * * *", run)', 'cron: '],
  ['schedule("0 0 30 2 *", run)', 'cron: "0 0 30 2 *" names no time that recurs'],
  ['schedule("2099-01-01T00:00:00", run)', 'cron: "2099-01-01T00:00:00" names no time that recurs'],
  ['schedule("0 3 * * *", { timeZone: "Berlin" }, run)', 'options.timeZone: expected an IANA time zone'],
  ['onStartup({ order: "first" }, run)', 'options.order: '],
  ['watch(Pod, { resync: "often" }, run)', 'options.resync: "often" is not a duration'],
  ['watch(Pod, { finaliser: true }, run)', 'options: unknown key "finaliser" (did you mean "finalizer"?)'],
  ['watch(Pod, { finalizer: "cleanup" }, run)', 'options.finalizer: expected true, or a name with a domain'],
  ['watch(Pod, { finalizer: true, events: ["Added"] }, run)', 'options.finalizer: needs Deleted among `events`'],
  ['watch(Pod, { events: ["Created"] }, run)', 'options.events.0: '],
  ['watch(Pod, { namespaces: [] }, run)', 'options.namespaces: '],
  ['watch(Pod, { owns: ["Secret"] }, run)', 'options.owns.0: expected a kind'],
  ['watch(Secret, { wake: true }, run)', 'options.wake: would send the values of Secrets'],
  ['watch(Pod, { concurrency: 0 }, run)', 'options.concurrency: '],
  ['watch(Pod, { references: [Secret] }, run)', 'options.references.0'],
  ['watch("Pod", run)', 'kind: expected a kind'],
  ['watch(Namespace, { namespaces: ["a"] }, run)', 'options: a Namespace is in no namespace'],
])('the build refuses %s', async (hook, message) => {
  const directory = writeProject({ 'hooks/a.ts': `${imports} const run = () => {}; export const a = ${hook};` });
  await expect(loadProject(directory)).rejects.toThrow(`hooks/a.ts: a: ${message}`);
});

test('the build refuses two hooks that would take one finalizer off for each other', async () => {
  const hook = 'watch(Pod, { finalizer: "example.com/cleanup" }, () => {})';
  const directory = writeProject({ 'hooks/a.ts': `${imports} export const a = ${hook}, b = ${hook};` });
  await expect(loadProject(directory)).rejects.toThrow(
    'b: a already holds objects of kind Pod by the finalizer example.com/cleanup',
  );
});
