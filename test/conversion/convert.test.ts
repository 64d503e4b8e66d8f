import * as fc from 'fast-check';
import { convert } from 'podless';
import { expect, test } from 'vitest';
import { convertObjects } from '../../lib/conversion/convert.ts';
import { Deadline } from '../../lib/core/deadline.ts';
import { silentLog } from '../../lib/core/log.ts';
import { checkedHook } from '../../lib/hooks/load/find.ts';
import { testSettings } from '../support/run.ts';

const versions = ['v1', 'v1beta1', 'v10', 'v2', 'v1alpha1'];
const at = (version, kind = 'Widget') => ({ apiVersion: `example.com/${version}`, kind });
const environment = { settings: testSettings(), log: silentLog };
const run = (hooks, objects, to, ms = 60_000) =>
  convertObjects(hooks, objects, at(to).apiVersion, { environment, deadline: new Deadline(ms) });
const widget = (version, name = 'w') => ({ ...at(version), metadata: { name }, trail: [version] });

const step = (from, to) => (object) => {
  expect(object.apiVersion).toBe(at(from).apiVersion);
  return { trail: [...object.trail, to] };
};
const converter = (
  [from, to, reversible],
  code = { up: step(from, to), down: reversible ? step(to, from) : undefined },
) => checkedHook(convert(at(from), at(to), code), `${from}To${to}`, 'hooks/a.ts');

function distance(edges, from, to) {
  let reached = [from];
  for (let steps = 0; steps < versions.length; steps++) {
    if (reached.includes(to)) return steps;
    reached = edges.flatMap(([a, b, reversible]) => [reached.includes(a) && b, reversible && reached.includes(b) && a]);
  }
  return undefined;
}

const version = fc.constantFrom(...versions);
const graph = fc.array(
  fc.tuple(version, version, fc.boolean()).filter(([a, b]) => a !== b),
  { maxLength: 7 },
);

test('a mixed batch keeps its order, and each object takes a shortest chain of exactly matching versions', async () => {
  await fc.assert(
    fc.asyncProperty(graph, fc.array(version, { maxLength: 6 }), version, async (edges, sources, target) => {
      const converting = run(
        edges.map((edge) => converter(edge)),
        sources.map((source, index) => widget(source, `w${index}`)),
        target,
      );
      const distances = sources.map((source) => distance(edges, source, target));
      if (distances.includes(undefined))
        return void (await expect(converting).rejects.toThrow('no chain of converters'));
      const summary = (await converting).map(({ apiVersion, metadata, trail }) => [
        apiVersion,
        metadata.name,
        trail[0],
        trail.length - 1,
      ]);
      expect(summary).toEqual(
        sources.map((source, index) => [at(target).apiVersion, `w${index}`, source, distances[index]]),
      );
    }),
    { numRuns: 500 },
  );
});

test("another kind's converter is not used", async () => {
  await expect(run([converter(['v1', 'v2'])], [{ ...widget('v1'), kind: 'Gadget' }], 'v2')).rejects.toThrow('no chain');
});

test('a converter may be asynchronous, and one that hangs is named', async () => {
  const [converted] = await run([converter(['v1', 'v2'], { up: async () => ({ spec: 1 }) })], [widget('v1')], 'v2');
  expect(converted).toEqual({ ...at('v2'), metadata: { name: 'w' }, spec: 1 });
  const hanging = converter(['v1', 'v2'], { up: () => new Promise(() => {}) });
  await expect(run([hanging], [widget('v1')], 'v2', 200)).rejects.toThrow(/^v1Tov2: failed from .*: no (answer|time)/);
});
