import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { statusTree } from '../../lib/cli/status-tree.ts';
import { isHealthy } from '../../lib/health/index.ts';
import { Precedence, statuses } from '../../lib/health/status.ts';
import { Service } from '../../lib/kube/kinds.ts';
import { rollUp } from '../../lib/status/roll-up.ts';
import { storedAnnotations, storedComponents } from '../../lib/status/store.ts';
import { rootsOf, viewOf } from '../../lib/status/view.ts';

const standard = new Precedence();

const leaf = (name, status, reason = 'why') => ({
  resource: Service,
  link: `/${name}`,
  namespace: 'n',
  name,
  status,
  reason,
});

/** Each Application is `{ leaves: statuses, children: names, errors }`. */
function nodesOf(graph) {
  const nodes = Object.entries(graph).map(([name, { leaves = [], errors = [] }]) => ({
    name,
    namespace: 'n',
    leaves: leaves.map((status, index) => leaf(`${name}${index}`, status)),
    errors: [...errors],
    notes: [],
  }));
  const byName = new Map(nodes.map((node) => [node.name, node]));
  for (const node of nodes) node.children = (graph[node.name].children ?? []).map((child) => byName.get(child));
  return nodes;
}

const rollUpByName = (graph, precedence = standard) =>
  Object.fromEntries(rollUp(nodesOf(graph), precedence).map((health) => [health.name, health]));

describe('nested Applications', () => {
  test('a diamond is no cycle', () => {
    const { r } = rollUpByName({
      r: { children: ['a', 'b'] },
      a: { children: ['c'] },
      b: { children: ['c'] },
      c: { leaves: ['Normal'] },
    });
    expect(r).toMatchObject({ status: 'Normal', reason: 'all components are healthy', ready: 2 });
  });

  test('a cycle takes the status of all that it reaches, and is reported', () => {
    const { a, b } = rollUpByName({ a: { children: ['b'], leaves: ['Normal'] }, b: { children: ['a'] } });
    const health = { status: 'Normal', reason: 'all components are healthy; a cycle of Applications: n/a, n/b' };
    expect([a, b]).toMatchObject([health, health]);
  });

  test('a child with no components yet keeps its parent from being healthy', () => {
    const { parent } = rollUpByName({ parent: { children: ['child'], leaves: ['Normal'] }, child: {} });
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
      errors: fc.constantFrom([], [], [], [], ['a list failed']),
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
          rollUpByName({ ...graph, [name]: { ...graph[name], leaves: [statuses[rank], ...graph[name].leaves] } });
        const [worse, better] = [withLeaf(Math.min(x, y)), withLeaf(Math.max(x, y))];
        for (const other of names) expect(worse[other].rank).toBeLessThanOrEqual(better[other].rank);
      }),
    );
  });

  test('each has the worst status of all that it reaches', async () => {
    await fc.assert(
      fc.property(graphs, (graph) => {
        const isEmpty = (name) => reachedFrom(graph, name).every(({ leaves }) => leaves.length === 0);
        const empty = names.filter(isEmpty).map((name) => graph[name]);
        for (const [name, { status }] of Object.entries(rollUpByName(graph))) {
          const found = reachedFrom(graph, name).flatMap((app) =>
            app.errors.length > 0 || empty.includes(app) ? ['Unknown', ...app.leaves] : app.leaves,
          );
          expect(status).toBe(statuses.find((candidate) => found.includes(candidate)));
        }
      }),
    );
  });

  test('under no precedence is one healthy that reaches a failed list', async () => {
    await fc.assert(
      fc.property(graphs, precedences, (graph, precedence) => {
        const healthy = Object.values(rollUpByName(graph, precedence)).filter(({ status }) => isHealthy(status));
        expect(healthy.flatMap(({ name }) => reachedFrom(graph, name).flatMap(({ errors }) => errors))).toEqual([]);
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

test('what is stored fits an object, with the longest names and reasons', () => {
  const long = 'n'.repeat(253);
  const resource = { apiVersion: `${long}/v1`, kind: 'K'.repeat(63) };
  const leaves = Array.from({ length: 20_000 }, (_, n) => ({
    ...leaf(long, 'Problem', '\u0001'.repeat(400)),
    resource,
    link: `/apis/${long}/v1/namespaces/${'n'.repeat(63)}/${'k'.repeat(63)}/${long}${n}`,
  }));
  const [health] = rollUp([{ name: 'a', namespace: 'n', leaves, children: [], errors: [], notes: [] }], standard);
  expect(Buffer.byteLength(Object.entries(storedAnnotations(health)).flat().join(''))).toBeLessThan(128 * 1024);
  expect(JSON.stringify(storedComponents(health)).length).toBeLessThan(700 * 1024);
});
