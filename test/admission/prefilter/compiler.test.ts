// What the compiler makes of a hook's source. soundness.test.ts checks its conditions on an API server.
import { beforeAll, describe, expect, test } from 'vitest';
import { PrefilterCompiler } from '../../../lib/admission/prefilter/index.ts';
import { matchRulesOf } from '../../../lib/hooks/match-rules.ts';
import { loadProject } from '../../../lib/project/load.ts';
import { writeProject } from '../../support/project.ts';

const imports = `import { cached, deny, mutate, validate } from 'podless'; import { ConfigMap, Pod } from 'podless/kinds';\n`;

/** Each case is a file of its own, which exports `hook` under the case's number. */
async function compile(sources, more = {}) {
  const files = sources.map((source, index) => [
    `hooks/${index}.ts`,
    imports + source.replaceAll(/\bhook\b/g, `hook${index}`),
  ]);
  const project = await loadProject(writeProject({ ...Object.fromEntries(files), ...more }));
  const compiler = await PrefilterCompiler.load(project);
  return sources.map((_, index) => {
    const hook = project.hooks.find(({ name }) => name === `hook${index}`);
    const matchRules = matchRulesOf(hook).filter(({ via }) => via !== 'template');
    return {
      ...compiler.report(hook, project.settings),
      cel: (settings = project.settings) => compiler.conditionFor([{ hook, matchRules }], settings),
      settings: project.settings,
    };
  });
}

function eachCase(cases, check) {
  let results;
  beforeAll(async () => {
    results = await compile(Object.values(cases));
  });
  test.each(Object.keys(cases).map((name, index) => [name, index]))('%s', (_, index) => check(results[index]));
}

const usesList = `export const hook = validate(Pod, ({ namespace }) => (list.includes(namespace) ? deny('no') : undefined));`;

describe("a module's value is not a constant when it is", () => {
  const other = (code) => `const list = ['a']; ${usesList} export const other${code.length} = ${code};`;
  eachCase(
    {
      'pushed to at the top level': `const list = ['a']; list.push('b'); ${usesList}`,
      'pushed to through an alias': `const list = ['a']; const alias = { list }; alias.list.push('b'); ${usesList}`,
      'changed by another hook': other(`validate(ConfigMap, ({ namespace }) => { list.push(namespace); })`),
      'changed after a lookup': other(
        `validate(ConfigMap, { reads: [Pod] }, async ({ kube }) => { await kube.list(Pod); list.length = 0; })`,
      ),
      'changed by a helper': `const list = ['a']; const add = (to, item) => to.push(item); setTimeout(() => add(list, 'b')).unref(); ${usesList}`,
      "changed through a callback's third argument": `const list = ['a']; list.forEach((_, i, all) => { all[i] = 'b'; }); ${usesList}`,
      'changed as an item of another list': `const list = ['a']; for (const each of [list]) each.pop(); ${usesList}`,
      'changed through this': `const holder = { list: ['a'], add() { this.list.push('b'); } }; holder.add(); const { list } = holder; ${usesList}`,
      'changed by call': `const list = ['a']; [].push.call(list, 'b'); ${usesList}`,
      'changed by Object.assign': `const list = ['a']; Object.assign(list, ['b']); ${usesList}`,
      'changed by Reflect': `const list = ['a']; Reflect.set(list, 0, 'b'); ${usesList}`,
      'changed as the value of a Map': `const list = ['a']; for (const [, each] of new Map().set(1, list)) each.pop(); ${usesList}`,
      'changed after being cached': `const list = ['a']; void cached({ seconds: 1 }, () => list)('').then((each) => each.pop()); ${usesList}`,
      'changed by a class': `const list = ['a']; class Box { constructor(own) { own.pop(); } } new Box(list); ${usesList}`,
      reassigned: `let list = ['a']; setTimeout(() => { list = []; }).unref(); ${usesList}`,
      'read from the environment': `const list = (process.env.NAMES ?? 'a').split(','); ${usesList}`,
      'chosen by the clock': `const list = Date.now() > 0 ? ['a'] : []; ${usesList}`,
      "a factory's counter": `const make = () => { let calls = 0; return () => (++calls > 5 ? deny('no') : undefined); };
        export const hook = validate(Pod, make());`,
      "a factory's Set": `const make = () => { const seen = new Set(); return ({ namespace }) => { if (seen.has(namespace)) return deny('no'); seen.add(namespace); }; };
        export const hook = validate(Pod, make());`,
      'a global pattern': `const pattern = /a/g; export const hook = validate(Pod, ({ namespace }) => (pattern.test(namespace) ? undefined : deny('no')));`,
      'the hook itself, given other code': `export const hook = validate(Pod, () => undefined); Object.assign(hook, { run: () => deny('no') });`,
    },
    ({ calls, cel }) => expect([calls, cel()]).toEqual(['always', undefined]),
  );
});

describe("a module's list is not a constant after", () => {
  const changes = [
    '[1].forEach(list.push, list)',
    '[1].forEach(Array.prototype.push, list)',
    'const { push } = list; [1].map(push, list)',
    'const own = Object.assign; own(list, [1])',
    'const { assign: keys } = Object; keys(list, [1])',
    "const { defineProperty: own } = Object; own(list, '0', { value: 1 })",
    '[[1]].reduce(Object.assign, list)',
    'Object(list).push(1)',
    '(() => { const own = new Object(list); own.push(1); })()',
    'Array(list)[0].push(1)',
    '[list].values().next().value.push(1)',
    '[[[[[list]]]]].flat(4)[0].push(1)',
    'JSON.stringify({ a: { list } }, (key, value) => (key === "list" ? value.push(1) : value))',
    'new Promise((resolve) => resolve(list)).then((own) => own.push(1))',
    'const { promise, resolve } = Promise.withResolvers(); resolve(list); promise.then((own) => own.push(1))',
    'Promise.reject(list).catch((own) => own.push(1))',
    '(async () => (await { then: (resolve) => resolve(list) }).push(1))()',
    'for (const own of { [Symbol.iterator]: () => [list].values() }) own.push(1)',
    'list instanceof { [Symbol.hasInstance]: (own) => own.push(1) }',
    '({ __proto__: { list } }).list.push(1)',
  ];
  eachCase(
    Object.fromEntries(changes.map((code) => [code, `const list = ['a']; ${code}; ${usesList}`])),
    ({ calls, cel }) => expect([calls, cel()]).toEqual(['always', undefined]),
  );
});

test.each([
  [
    'a prototype by reflection',
    `Reflect.set(Set.prototype, 'podlessProbe', 1); Reflect.deleteProperty(Set.prototype, 'podlessProbe');`,
  ],
  ['a prototype', `Object.assign(Set.prototype, { podlessProbe: 1 }); delete Set.prototype.podlessProbe;`],
  ['a prototype through globalThis', `const all = globalThis; delete all.Set.prototype.podlessProbe;`],
  ['eval', `eval('1');`],
])('no hook compiles beside code that reaches %s', async (_, code) => {
  const [hook] = await compile([
    `const list = ['a']; ${usesList}`,
    `${code} export const hook = validate(Pod, () => {});`,
  ]);
  expect(hook).toMatchObject({ calls: 'always', reasons: [{ construct: 'code that may change built-ins' }] });
});

describe("a module's value stays a constant when it is", () => {
  eachCase(
    {
      'only read': `const list = ['a']; ${usesList}`,
      frozen: `const list = Object.freeze(['a']); ${usesList}`,
      'read by built-ins': `const list = ['a']; ${usesList}
        export const read = [Math.max(list.length), list.filter(Boolean), JSON.stringify(list), Object.prototype.hasOwnProperty.call(list, 'a')];`,
      'copied, and the copy changed': `const list = ['a']; const copy = [...list]; copy.push('b'); ${usesList}`,
      'filled by the function that makes it': `function make() { const own = []; for (const name of ['a']) own.push(name); return own; }
        const list = make(); ${usesList}`,
      'logged, or given as an option': `const list = ['a']; ${usesList}
        export const logs = validate(Pod, { namespaces: list }, ({ log }) => log.info('names', { list }));`,
      'written into the object': `const list = ['ALL']; export const hook = mutate(Pod, ({ object }) => {
        for (const c of object.spec.containers) if (!list.every((each) => c.args?.includes(each))) c.args = list; });`,
    },
    ({ calls }) => expect(calls).toBe('when-needed'),
  );
});

describe('the report', () => {
  let hooks;
  beforeAll(async () => {
    const helper = `export function isOld(object) {\n  return Date.now() > Date.parse(object.metadata.creationTimestamp);\n}`;
    const sources = [
      `import { isOld } from '../lib/age.ts';
        export const hook = validate(Pod, ({ object }) => (object.metadata.labels?.temporary && isOld(object) ? deny('old') : undefined));`,
      `export const hook = validate(Pod, { reads: [ConfigMap] }, async ({ kube }) => {
        await kube.list(ConfigMap); });`,
      `export const hook = validate(Pod, ({ log }) => {\n log.debug('seen'); });`,
      `export const hook = validate(Pod, { prefilter: false }, () => {});`,
      `export const hook = validate(Pod, ({ object }) => (object.spec.hostPID ? deny(new Date().toISOString()) : undefined));`,
      `export const hook = validate(Pod, ({ namespace, values }) => (values.closed?.includes(namespace) ? deny('no') : undefined));`,
    ];
    hooks = await compile(sources, { 'lib/age.ts': helper });
  });

  test('names the file, line and construct that make a call on some paths', () => {
    expect(hooks[0]).toMatchObject({
      calls: 'some-paths',
      reasons: [{ file: 'lib/age.ts', line: 2, construct: 'Date' }],
    });
    expect(hooks[0].cel()).toContain('temporary');
  });

  test('says why a hook is always called', () => {
    expect(hooks.slice(1, 4)).toMatchObject([
      { calls: 'always', reasons: [{ file: 'hooks/1.ts', line: 3, construct: 'a read or write of the cluster' }] },
      { calls: 'always', reasons: [{ file: 'hooks/2.ts', line: 3, construct: expect.stringContaining('log line') }] },
      { calls: 'always', reasons: [{ construct: 'prefilter: false' }] },
    ]);
  });

  test('leaves out what only builds a message', () => {
    expect(hooks[4]).toMatchObject({ calls: 'when-needed', reasons: [] });
  });

  test("follows each cluster's values", () => {
    const { cel, settings } = hooks[5];
    expect(cel()).toBe('false');
    expect(cel({ ...settings, values: { closed: ['old'] } })).toBe("dyn(request).?namespace.orValue('') == 'old'");
  });
});

describe('a hook keeps its guard against loops with', () => {
  const body = (code) =>
    `export const hook = validate(Pod, ({ object, log }) => { const all = object.spec.containers; ${code} });`;
  eachCase(
    {
      'a while loop': body('if (object.spec.hostPID) while (true);'),
      'a loop after a log line': body(`if (object.spec.hostPID) { log.info('x'); for (;;); }`),
      'a loop in a message': body(`if (object.spec.hostPID) return deny((() => { for (;;); })());`),
      'a loop in a handler': body('try { object.spec.os.name; } catch { for (;;); }'),
      recursion: body('const again = () => again(); if (object.spec.hostPID) again();'),
      'a regular expression': body(`if (/a*a*a*b/.test(object.metadata.name)) return deny('no');`),
      'a loop over all pairs': body(`if (all.some((a) => all.some((b) => a.name === b.image))) return deny('no');`),
      'a list that grows as it is read': body('const own = [1]; for (const each of own) own.push(each);'),
    },
    ({ mustEnd }) => expect(mustEnd).toBe(false),
  );
});

test('a hook that only walks the object needs no guard against loops', async () => {
  const [hook] = await compile([
    `export const hook = validate(Pod, ({ object }) =>
      object.spec.containers.flatMap((c) => c.ports ?? []).filter((port) => port.hostPort).map((port) => deny(\`\${port.hostPort}\`)));`,
  ]);
  expect(hook.mustEnd).toBe(true);
});
