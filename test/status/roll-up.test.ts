import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { statusTree } from '../../lib/cli/status-tree.ts';
import { isHealthy } from '../../lib/health/index.ts';
import { Precedence } from '../../lib/health/precedence.ts';
import { statuses } from '../../lib/health/status.ts';
import { Service } from '../../lib/kube/kinds.ts';
import { labelMatcher } from '../../lib/kube/selectors.ts';
import { rollUp } from '../../lib/status/roll-up.ts';
import { selectionIndex } from '../../lib/status/selection-index.ts';
import { storedAnnotations, storedComponents } from '../../lib/status/stored.ts';
import { rootsOf, viewOf } from '../../lib/status/view.ts';
import { testSettings } from '../support/run.ts';

const standard = new Precedence();

const leaf = (name, status, reason = 'why') => ({
  resource: Service,
  link: `/${name}`,
  namespace: 'n',
  name,
  status,
  reason,
});

/** Each Application is `{ leaves: statuses, children: names, faults }`. */
function nodesOf(graph) {
  const nodes = Object.entries(graph).map(([name, { leaves = [], faults = [] }]) => ({
    name,
    namespace: 'n',
    leaves: leaves.map((status, index) => leaf(`${name}${index}`, status)),
    faults: [...faults],
    notes: [],
  }));
  const byName = new Map(nodes.map((node) => [node.name, node]));
  for (const node of nodes) node.children = (graph[node.name].children ?? []).map((child) => byName.get(child));
  return nodes;
}

const judge = (graph, precedence = standard) =>
  Object.fromEntries(rollUp(nodesOf(graph), precedence).map((verdict) => [verdict.name, verdict]));

describe('nested Applications', () => {
  test('a diamond is no cycle', () => {
    const { r } = judge({
      r: { children: ['a', 'b'] },
      a: { children: ['c'] },
      b: { children: ['c'] },
      c: { leaves: ['Normal'] },
    });
    expect(r).toMatchObject({ status: 'Normal', reason: 'all components are healthy', ready: 2 });
  });

  test('a cycle takes the status of all that it reaches, and is reported', () => {
    const { a, b } = judge({ a: { children: ['b'], leaves: ['Normal'] }, b: { children: ['a'] } });
    const health = { status: 'Normal', reason: 'all components are healthy; a cycle of Applications: n/a, n/b' };
    expect([a, b]).toMatchObject([health, health]);
  });

  test('a child with no components yet keeps its parent from being healthy', () => {
    const { parent } = judge({ parent: { children: ['child'], leaves: ['Normal'] }, child: {} });
    expect(parent).toMatchObject({ status: 'Unknown', reason: 'Application n/child: no component matches' });
  });

  test('a chain of 20,000 names its root cause at the top, and can be printed', () => {
    const chain = Array.from({ length: 20_000 }, (_, n) => [
      `a${n}`,
      n ? { children: [`a${n - 1}`] } : { leaves: ['Failed'] },
    ]);
    const views = rollUp(nodesOf(Object.fromEntries(chain)), standard).map(viewOf);
    const lines = statusTree(rootsOf(views), views);
    expect(lines[0]).toBe('n/a19999  Failed  0/1 ready: Service n/a00: why');
    expect(lines.at(-1)).toMatch(/└─ Service a00 {2}Failed {2}why$/);
  });
});

describe('for any graph of Applications', () => {
  const names = [...'abcdef'];
  const entry = (name) =>
    fc.record({
      leaves: fc.array(fc.constantFrom(...statuses), { maxLength: 3 }),
      children: fc.subarray(
        names.filter((other) => other !== name),
        { maxLength: 2 },
      ),
      faults: fc.constantFrom([], [], [], [], ['a list failed']),
    });
  const graphs = fc.record(Object.fromEntries(names.map((name) => [name, entry(name)])));
  const precedences = fc
    .shuffledSubarray([...statuses], { minLength: statuses.length })
    .map((order) => new Precedence(order));

  function reachedFrom(graph, name) {
    const reached = new Set([name]);
    for (const next of reached) for (const child of graph[next].children) reached.add(child);
    return [...reached].map((found) => graph[found]);
  }

  test('the order of Applications and components changes nothing', async () => {
    await fc.assert(
      fc.property(graphs, precedences, fc.gen(), (graph, precedence, draw) => {
        const shuffled = (list) =>
          draw(fc.shuffledSubarray, [...list.keys()], { minLength: list.length }).map((index) => list[index]);
        const nodes = shuffled(nodesOf(graph));
        for (const node of nodes)
          Object.assign(node, { leaves: shuffled(node.leaves), children: shuffled(node.children) });
        expect(rollUp(nodes, precedence)).toEqual(rollUp(nodesOf(graph), precedence));
      }),
    );
  });

  test('a worse component never improves an Application', async () => {
    await fc.assert(
      fc.property(graphs, fc.constantFrom(...names), fc.nat(8), fc.nat(8), (graph, name, x, y) => {
        const withLeaf = (rank) =>
          judge({ ...graph, [name]: { ...graph[name], leaves: [statuses[rank], ...graph[name].leaves] } });
        const [worse, better] = [withLeaf(Math.min(x, y)), withLeaf(Math.max(x, y))];
        for (const other of names) expect(worse[other].rank).toBeLessThanOrEqual(better[other].rank);
      }),
    );
  });

  test('each has the strongest status of all that it reaches', async () => {
    await fc.assert(
      fc.property(graphs, (graph) => {
        const isEmpty = (name) => reachedFrom(graph, name).every(({ leaves }) => leaves.length === 0);
        const empty = names.filter(isEmpty).map((name) => graph[name]);
        for (const [name, { status }] of Object.entries(judge(graph))) {
          const found = reachedFrom(graph, name).flatMap((app) =>
            app.faults.length > 0 || empty.includes(app) ? ['Unknown', ...app.leaves] : app.leaves,
          );
          expect(status).toBe(statuses.find((candidate) => found.includes(candidate)));
        }
      }),
    );
  });

  test('under no precedence is one healthy that reaches a failed list', async () => {
    await fc.assert(
      fc.property(graphs, precedences, (graph, precedence) => {
        const healthy = Object.values(judge(graph, precedence)).filter(({ status }) => isHealthy(status));
        expect(healthy.flatMap(({ name }) => reachedFrom(graph, name).flatMap(({ faults }) => faults))).toEqual([]);
      }),
      { numRuns: 3000 },
    );
  });

  test('the tree shows every component once', async () => {
    await fc.assert(
      fc.property(graphs, (graph) => {
        const views = rollUp(nodesOf(graph), standard).map(viewOf);
        const shown = statusTree(rootsOf(views), views).flatMap((line) => /─ Service (\w+)/.exec(line)?.[1] ?? []);
        expect(shown.sort()).toEqual(nodesOf(graph).flatMap(({ leaves }) => leaves.map(({ name }) => name)));
      }),
    );
  });
});

test('the index of selectors finds what matching each one would', async () => {
  const [key, value, namespace] = [
    fc.constantFrom('a', 'b', 'c'),
    fc.constantFrom('x', 'X', ''),
    fc.constantFrom('m', 'n'),
  ];
  const requirement = fc.record({
    key,
    operator: fc.constantFrom('In', 'NotIn', 'Exists', 'DoesNotExist'),
    values: fc.array(value, { minLength: 1, maxLength: 3 }),
  });
  const selection = fc.record({
    namespaces: fc.uniqueArray(namespace),
    requirements: fc.array(requirement, { minLength: 1, maxLength: 2 }),
  });
  const metadata = fc.record({ namespace, labels: fc.dictionary(key, value) }, { requiredKeys: [] });
  await fc.assert(
    fc.property(fc.array(selection), metadata, (selections, object) => {
      const places = (found) => found.map((one) => selections.indexOf(one)).sort();
      const expected = selections.filter(
        ({ namespaces, requirements }) =>
          (!object.namespace || namespaces.includes(object.namespace)) &&
          labelMatcher({ matchExpressions: requirements })(object.labels),
      );
      expect(places(selectionIndex(selections)(object))).toEqual(places(expected));
    }),
  );
});

test('what is stored fits an object, with the longest names and reasons', () => {
  const long = 'n'.repeat(253);
  const resource = { apiVersion: `${long}/v1`, kind: 'K'.repeat(63) };
  const leaves = Array.from({ length: 20_000 }, (_, n) => ({
    ...leaf(long, 'Problem', '\u0001'.repeat(400)),
    resource,
    link: `/apis/${long}/v1/namespaces/${'n'.repeat(63)}/${'k'.repeat(63)}/${long}${n}`,
  }));
  const [verdict] = rollUp([{ name: 'a', namespace: 'n', leaves, children: [], faults: [], notes: [] }], standard);
  expect(Buffer.byteLength(Object.entries(storedAnnotations(verdict)).flat().join(''))).toBeLessThan(128 * 1024);
  expect(JSON.stringify(storedComponents(verdict)).length).toBeLessThan(700 * 1024);
});

test.each([
  [{ precedence: ['Problem', 'Normal'] }, 'lacks the unknown value, "Unknown"'],
  [{ precedence: ['Unknown', 'Normal', 'Unknown'] }, '"Unknown" stands twice'],
  [{ precedence: ['Unknown', ''] }, 'short names'],
  [{ unknown: 'Normal' }, 'cannot be Normal'],
  [{ namespaces: ['Shop'] }, 'the name of a namespace'],
  [{ groups: ['*'] }, 'includes Secrets'],
])('the settings %j are refused', (status, message) => {
  expect(() => testSettings({ status })).toThrow(message);
});
