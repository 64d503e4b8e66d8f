/**
 * Random hooks, from a grammar. `#text` in a rule stands for a random expression of that type, and `#test<s>` for one
 * that may use the variable `s`: `s` and `k` are text, and `c` is an item of a list of objects.
 */
import { keys, numbers, oddTexts, patterns, plainTexts } from './random.ts';

const rules = (text) => text.trim().split(/\s*\n\s*|\s+¦\s+/);

const grammar = {
  text: rules(`
    (#text ?? #string) ¦ (#text ?? '') ¦ (#text || #string) ¦ (#test ? #text : #text) ¦ #text?.toLowerCase() ¦ #text.toLowerCase()
    #text?.toUpperCase() ¦ #text?.trim() ¦ #text?.trimEnd() ¦ #text?.slice(#index) ¦ #text?.slice(0, #index) ¦ #text?.substring(#index)
    #text?.[#index] ¦ #text?.at(#index) ¦ #text?.charAt(#index) ¦ #text?.split(#separator)[#index] ¦ #text?.split(#separator).at(-1)
    #text?.split(#separator).pop() ¦ #text?.replace(#string, #string) ¦ #text?.replace(#pattern, '') ¦ #text?.replaceAll('a', #string)
    (#text + #string) ¦ \`\${#text}:\${#any}\` ¦ \`\${#any}\` ¦ String(#any) ¦ #texts?.[#index] ¦ #texts?.at(-1) ¦ #texts?.join(#separator)
    #texts?.find((s) => #test<s>) ¦ #items?.find((c) => #test<c>)?.name ¦ #map?.[#text] ¦ TABLE[#text] ¦ #text?.match(/^(a)(b)?/)?.[#index]
    /^(\\w+):(.*)$/.exec(#text ?? '')?.[#index] ¦ typeof #any ¦ orDefault(#text) ¦ values.text ¦ namespace ¦ operation ¦ userInfo.username`),
  number: rules(`
    #text?.length ¦ #text.length ¦ #texts?.length ¦ #items?.length ¦ Object.keys(#map ?? {}).length ¦ (#number ?? #digit) ¦ (#number || #digit)
    Number(#text) ¦ Number(#any) ¦ parseInt(#text) ¦ Number.parseInt(#text, 10) ¦ parseFloat(#text) ¦ (+#text) ¦ (#number + #number)
    (#number - #digit) ¦ (#number * #number) ¦ (#number / #digit) ¦ (#number % #digit) ¦ (-#number) ¦ Math.max(#number, #number) ¦ Math.floor(#number)
    #text?.indexOf(#string) ¦ #text?.lastIndexOf(#string) ¦ #texts?.indexOf(#text) ¦ #texts?.findIndex((s) => #test<s>) ¦ #text?.split(#separator).length
    #texts?.filter((s) => #test<s>).length ¦ #items?.filter((c) => #test<c>).length ¦ new Set(#texts).size ¦ values.number
    (#items ?? []).reduce((sum, c) => sum + (#number<c> ?? 0), 0)`),
  texts: rules(`
    (#texts ?? []) ¦ (#texts ?? []) ¦ (#texts || []) ¦ Object.keys(#map ?? {}) ¦ Object.keys(#map) ¦ Object.values(#map ?? {}) ¦ #text?.split(#separator)
    #texts?.filter((s) => #test<s>) ¦ #texts?.filter(Boolean) ¦ #texts?.map((s) => #text<s>) ¦ #items?.map((c) => #text<c>) ¦ #texts?.slice(1)
    #items?.flatMap((c) => #texts<c> ?? []) ¦ #items?.flatMap((c) => #texts<c>) ¦ [...(#texts ?? []), #text] ¦ [...#texts] ¦ [#text, #string]
    (#texts ?? []).concat(#texts ?? []) ¦ [#texts, #text].flat() ¦ [...new Set(#texts)] ¦ #texts?.toSorted() ¦ LIST ¦ values.texts ¦ userInfo.groups`),
  items: rules(
    `(#items ?? []) ¦ (#items ?? []) ¦ #items?.filter((c) => #test<c>) ¦ [...(#items ?? []), ...(#items ?? [])] ¦ #items?.slice(0, 1)`,
  ),
  map: rules(
    `(#map ?? {}) ¦ (#map ?? {}) ¦ ({ ...#map, a: #text }) ¦ ({ a: #string, ...#map }) ¦ ({ ...#map, ...#map }) ¦ TABLE ¦ values.map`,
  ),
  flag: rules(
    `(#flag ?? #boolean) ¦ (#test) ¦ (#test && #any) ¦ (#any || #any) ¦ #texts?.includes(#text) ¦ #text?.startsWith(#string)`,
  ),
  test: rules(`
    #text === #string ¦ #text === #string ¦ #text !== #text ¦ #text === #text ¦ #flag === #boolean ¦ #flag !== #boolean ¦ #number === #digit
    #any === #any ¦ #any == #any ¦ #any == #literal ¦ #any != null ¦ #any === null ¦ #any === undefined ¦ #any !== undefined ¦ !#any ¦ #any ¦ Boolean(#any)
    #number > #digit ¦ #number <= #digit ¦ #number < #number ¦ #number >= #digit ¦ #text < #string ¦ #text >= #text ¦ #any > #literal
    #text?.startsWith(#string) ¦ #text.startsWith(#string) ¦ #text?.endsWith(#string) ¦ #text?.includes(#string) ¦ #text?.includes(#text)
    #text?.startsWith(#string, 1) ¦ #pattern.test(#text) ¦ #pattern.test(#text ?? '') ¦ #pattern.test(#text ?? '') ¦ #text?.match(#pattern) ¦ PATTERN.test(#text)
    new RegExp(#string).test(#text ?? '') ¦ new RegExp('^' + values.text).test(#text) ¦ #texts?.includes(#text) ¦ #texts?.includes(#literal) ¦ LIST.includes(#any)
    SET.has(#any) ¦ new Set(#texts).has(#text) ¦ MAP.has(#text) ¦ MAP.get(#text) === #digit ¦ LIST.some((s) => #text?.startsWith(s))
    #texts?.some((s) => #test<s>) ¦ #texts?.every((s) => #test<s>) ¦ #texts.some((s, index) => index > 0 && #test<s>) ¦ #items?.some((c) => #test<c>)
    #items?.every((c) => #test<c>) ¦ #items.some(({ name = #string }) => name === #string) ¦ #items?.find((c) => #test<c>) ¦ #texts?.find((s) => #test<s>)
    #key in (#map ?? {}) ¦ #text in TABLE ¦ #key in #map ¦ Object.hasOwn(#map ?? {}, #key) ¦ #map?.hasOwnProperty(#key) ¦ #map?.[#key]
    Object.entries(#map ?? {}).some(([k, s]) => #test<k,s>) ¦ Array.isArray(#any) ¦ typeof #any === 'string' ¦ typeof #any === 'object' ¦ typeof #any === 'number'
    Number.isNaN(#number) ¦ Number.isInteger(#number) ¦ isNaN(#any) ¦ JSON.stringify(#any) === JSON.stringify(#any) ¦ isShort(#text) ¦ state.on
    !(#test) ¦ !(#test) ¦ (#test) && (#test) ¦ (#test) && (#test) ¦ (#test) || (#test) ¦ ((#test) ? (#test) : (#test))`),
};

const validatorBodies = rules(`
  if (#test) #effect ¦ if (#test) #effect ¦ if (#test) #effect ¦ if (!(#test)) #effect ¦ if (#test) return; if (#test) #effect
  return (#test) ? deny('no') : undefined; ¦ return [(#test) && deny('no'), (#test) && warn('hm')]; ¦ return (#test) && deny('no');
  if (#test) return #literal; ¦ return [#any && undefined]; ¦ if (#test) {} else if (#test) #effect ¦ const unused = #any; ¦ if (#test) return [[], null];
  switch (#any) { case #literal: return; case #literal: case #literal: #effect default: } ¦ switch (#text) { case #string: break; default: if (#test) #effect }
  switch (#text) { default: if (#test) break; case #string: if (#test) #effect }
  for (const c of #items) { if (#test<c>) continue; if (#test<c>) #effect } ¦ for (const s of #texts ?? []) if (#test<s>) #effect
  for (const s of #texts ?? []) { if (#test<s>) break; if (#test<s>) #effect } ¦ for (const s of #texts ?? []) if (#test<s>) return; if (#test) #effect
  for (const s of #text ?? '') if (#test<s>) #effect ¦ for (const k in #map) if (#test<k>) #effect
  for (const [k, s] of Object.entries(#map ?? {})) if (#test<k,s>) #effect
  const all = #texts ?? []; for (let i = 1; i < all.length; i++) { const s = all[i]; if (#test<s>) #effect }
  outer: for (const c of #items ?? []) { for (const s of #texts<c> ?? []) if (#test<s>) continue outer; if (#test<c>) #effect }
  const found = []; for (const c of #items ?? []) if (#test<c>) found.push(deny('no')); return found;
  const found = []; #texts?.forEach((s) => { if (#test<s>) found.push(s); }); if (found.length #comparison #digit) #effect
  const found = [], alias = found; if (#test) alias.push(warn('hm')); return found; ¦ const found = []; addIf(found, #test); return found;
  const found = [deny('no')]; if (#test) found.pop(); return found; ¦ const found = []; if (#test) found[0] = deny('no'); return found;
  return #items?.filter((c) => #test<c>).map(() => deny('no')); ¦ return (#texts ?? []).flatMap((s) => ((#test<s>) ? deny('no') : []));
  return (#texts ?? []).map((s) => (#test<s>) && warn('hm')); ¦ (#texts ?? []).map((s) => (#test<s>) && log.info('seen'));
  let count = 0; for (const s of #texts ?? []) if (#test<s>) count++; if (count #comparison #digit) #effect
  let flag = #boolean; for (const c of #items ?? []) { if (#test<c>) flag = !flag; } if (flag) #effect
  let flag = false; for (const s of #texts ?? []) { if (flag && #test<s>) #effect if (#test<s>) flag = true; }
  let last; for (const s of #texts ?? []) last = s; if (last === #string) #effect ¦ let s = #text; if (#test) s = #text; if (#test<s>) #effect
  const seen = new Set(); for (const s of #texts ?? []) { if (seen.has(s)) #effect seen.add(s); }
  let s = #text; const read = () => s; s = #text; if (read() === #string) #effect ¦ const box = { s: #text }, same = box; same.s = #text; if (box.s === #string) #effect
  const { a: s = #string, ...rest } = #map ?? {}; if (#test<s> || rest.a || rest.b === #string) #effect ¦ const { a: s } = #map; if (#test<s>) #effect
  const [s = #string, k] = #texts ?? []; if (#test<s,k>) #effect ¦ const [s, ...rest] = #text?.split(#separator) ?? []; if (rest.length && #test<s>) #effect
  try { if (#test) return; } catch { if (#test) #effect } ¦ try { if (#test) return; } finally { if (#test) #effect }
  if (#test) LIST.push(#text); if (LIST.includes(#text) && #test) #effect ¦ if (#test) SET.add(#text); else if (SET.has(#text)) #effect
  if (#test) state.on = !state.on; else if (state.on) #effect ¦ if (++calls % 7 === 0 && #test) #effect ¦ if (#test) remember(#text); if (isRemembered(#text)) #effect
  if (process.env.PODLESS_SOUNDNESS === 'running' && #test) #effect ¦ if (startedLate.on && #test) #effect
  const s = #text ?? ''; if (s.split(#separator).sort().join(',') !== s.split(#separator).join(',')) #effect ¦ if ([#text, #string].sort().join() === #string + ',' + #text) #effect
  const s = #text ?? ''; if (s.split(':').sort().join(':') !== s) #effect ¦ if (#texts?.toSorted().find((s) => s !== #string) !== #texts?.[0]) #effect
  const all = #texts ?? []; if (all.toSorted().find((s) => s) !== all.find((s) => s)) #effect ¦ if (['b', #text].sort().slice(1)[0] === 'b') #effect
  const all = #texts ?? []; for (let i = 0; i < all.length; i++) { const s = all[i]; if (#test<s>) #effect }
  const all = #texts ?? []; if (all.some((s, index) => all.indexOf(s) !== index)) #effect ¦ const all = #texts ?? []; if (new Set(all).size < all.length) #effect
  const byName = new Map((#items ?? []).map((c) => [c.name, c])); const c = byName.get(#string); if (c && #test<c>) #effect
  const found = []; for (const s of #texts ?? []) { if (#test<s>) found.push(s); found.push(#string); } if (found[0] === #string) #effect
  const first = (() => { for (const s of #texts ?? []) { if (#test<s>) return 'a'; if (#test<s>) return s; } })(); if (first === #string) #effect
  const [k] = Object.keys(#map ?? {}); if (#test<k>) #effect ¦ const [k, s] = Object.entries(#map ?? {}).find(([k, s]) => #test<k,s>) ?? []; if (#test<k,s>) #effect
  let total = 0; for (const c of #items ?? []) total += #number<c> ?? 0; if (total #comparison #digit) #effect
  const [, s, k] = /^([a-z]+)(?:[:/](.*))?$/.exec(#text ?? '') ?? []; if (#test<s,k>) #effect ¦ const s = #text?.match(/^(\\w*)(b?)(.*)$/)?.[#index]; if (#test<s>) #effect
  (#texts ?? []).sort(); if (#text === #string) #effect ¦ if (object.metadata.labels) object.metadata.labels.a = #string; if (#test) #effect`);

const mutatorBodies = rules(`
  if (#test) #edit ¦ if (#test) #edit ¦ #edit ¦ if (#test) return; #edit ¦ if (#test) { #edit return object; } ¦ if (#test) #effect
  for (const c of #items ?? []) if (#test<c>) c.name = #text<c>; ¦ for (const c of #items ?? []) c.workingDir ??= #text<c>;
  #items?.forEach((c) => { if (#test<c>) delete c.name; }); ¦ const target = #map; if (target && #test) target.a = #text;
  object.metadata.labels ??= {}; if (#test) object.metadata.labels.a = #string; ¦ object.metadata.labels = { ...object.metadata.labels };
  object.metadata.annotations = { a: #string, ...object.metadata.annotations }; ¦ Object.assign(#map ?? {}, (#test) ? { a: #string } : {});
  if (#test) #texts?.push(#string); ¦ #texts?.sort(); ¦ #texts?.reverse(); ¦ if (#test) #texts?.splice(1); ¦ addIf(#texts ?? [], #test);
  for (const c of #items ?? []) { if (c.args) c.args = #texts<c>; if (c.tags) c.tags = #texts<c>; } ¦ if (#test) return request.object;
  for (const c of #items ?? []) { if (c.args) c.args = c.args.toSorted(); if (c.tags) c.tags = c.tags.toSorted(); }
  for (const c of #items ?? []) { const key = c.tags ? 'tags' : 'args'; if (c[key]) c[key] = c[key].filter((s) => #test<s>).map((s) => #text<s>); }
  object.metadata.labels = #map; ¦ object.metadata.annotations = { ...#map, ...object.metadata.annotations };
  const copy = { ...object.metadata }; if (copy.labels && #test) copy.labels.a = #string; ¦ if (#test) request.object.metadata.name += '';`);

const fixed = {
  effect: rules(`
    return deny('no'); ¦ return deny('no'); ¦ return deny(\`no \${#text}\`); ¦ return warn('hm'); ¦ throw new Error('no');
    log.info('seen'); ¦ console.log('seen'); ¦ await kube.get(kinds.Namespace, { name: 'default' }); ¦ return refusal();`),
  edit: rules(`
    #editable = #literal; ¦ #editable = #any; ¦ #editable ??= #literal; ¦ #editable ||= #literal; ¦ #editable &&= #literal; ¦ delete #editable;
    #editable = undefined; ¦ object.metadata.labels = { ...object.metadata.labels, a: #string };`),
  any: ['#text', '#text', '#number', '#flag', '#texts', '#map'],
  literal: ['#string', '#string', '#digit', '#boolean', 'null', 'undefined'],
  boolean: ['true', 'false'],
  digit: [...numbers, 0.5].map((number) => (number < 0 ? `(${number})` : String(number))),
  index: ['0', '0', '1', '2', '-1'],
  separator: ["':'", "'/'", "','", "''", "'a'", "' '"],
  comparison: ['>', '>', '===', '<', '>='],
  key: [...keys, '__proto__'].map((key) => `'${key}'`),
  name: ['a', 'b', 'app', 'constructor', 'length'],
  pattern: patterns,
  options: rules(`
    {} ¦ {} ¦ {} ¦ {} ¦ {} ¦ { operations: ['CREATE'] } ¦ { operations: ['UPDATE', 'DELETE'] } ¦ { namespaces: ['other'] } ¦ { mode: 'warn' }
    { labels: { a: 'a' } } ¦ { labels: { matchExpressions: [{ key: 'b', operator: 'NotIn', values: ['a', '1'] }] } }`),
};

/** What the hooks import. `values` belongs in podless.yaml. */
export const helpers = `
  import { deny } from 'podless';
  export const orDefault = (text = 'a') => text;
  export function isShort(text) { if (!text) return false; return text.length < 2; }
  export const addIf = (list, condition) => { if (condition) list.push(deny('no')); };
  export const refusal = (message = 'no') => [deny(message)];
  export const containersOf = ({ spec }) => [...(spec.containers ?? []), ...(spec.initContainers ?? [])];`;
export const values = { text: 'a', number: 2, texts: ['a', 'web', ''], map: { a: 'a', b: '1' } };

/** Each is declared only in a hook that uses it, as one that can change may keep its whole module from compiling. */
const declarations = {
  LIST: 'const LIST = [#string, #string, #literal];',
  SET: 'const SET = new Set([#string, #string, #literal]);',
  MAP: 'const MAP = new Map([[#string, #digit], [#string, #digit]]);',
  TABLE: "const TABLE = { a: #string, web: #string, '1': #string };",
  PATTERN: 'const PATTERN = #pattern;',
  state: 'const state = { on: false };',
  calls: 'let calls = 0;',
  startedLate: 'const startedLate = { on: false }; setTimeout(() => { startedLate.on = true; }).unref();',
  remember: `const memory = [], shelf = { memory };
    const remember = (text) => shelf.memory.push(text), isRemembered = (text) => memory.includes(text);`,
};

/** Reads a field of the request, or a variable that is in scope. */
function leafOf(random, kind, type, scope) {
  const variables = type === 'text' ? scope.filter((name) => name !== 'c') : [];
  const local = [...variables, ...(scope.includes('c') ? (kind.ofItem[type] ?? []) : [])];
  if (local.length > 0 && random.chance(0.8)) return random.pick(local);
  const root = random.chance(0.93) ? 'object' : random.pick(['(oldObject ?? object)', 'oldObject']);
  return random.pick(kind[type]).replace(/\bO\b/, root);
}

function ruleFor(random, kind, type, scope, depth) {
  if (type === 'editable') return { rule: random.pick(kind.editable), depth };
  if (fixed[type]) return { rule: random.pick(fixed[type]), depth };
  // The first few tests hold no other test, which ends the recursion.
  if (type === 'test')
    return { rule: `(${random.pick(grammar.test.slice(0, depth > 3 ? 7 : undefined))})`, depth: depth + 1 };
  // Small hooks are the sharpest: one construct that does not compile hides a mistake in all the others.
  if (random.chance(0.5 / Math.max(1, depth))) return { rule: `(${random.pick(grammar[type])})`, depth: depth + 1 };
  return { rule: leafOf(random, kind, type, scope), depth };
}

function expand(random, kind, rule, scope = [], depth = 0) {
  return rule.replace(/#([a-z]+)(?:<([a-z,]+)>)?/g, (_match, type, bound) => {
    if (type === 'string') return JSON.stringify(random.pick(random.chance(0.2) ? oddTexts : plainTexts));
    const inner = [...scope, ...(bound?.split(',') ?? [])];
    const next = ruleFor(random, kind, type, inner, depth);
    return expand(random, kind, next.rule, inner, next.depth);
  });
}

/** The source of a module whose default export is a validator or a mutator of `kind`. */
export function randomHook(random, kind, type) {
  const expanded = (rule) => expand(random, kind, rule);
  const body = expanded(random.pick(type === 'mutate' ? mutatorBodies : validatorBodies));
  const declared = Object.entries(declarations).filter(([name]) => new RegExp(`\\b${name}\\b`).test(body));
  const used = ['object', 'oldObject', 'operation', 'namespace', 'userInfo', 'request', 'values', 'log', 'kube'];
  const context = `{ ${used.filter((name) => body.includes(name)).join(', ')} }`;
  const code = `${body.includes('await') || random.chance(0.1) ? 'async ' : ''}(${context}) => { ${body} }`;
  const reads = body.includes('kube') ? 'reads: [kinds.Namespace], ' : '';
  return [
    `import { deny, ${type}, warn } from 'podless'; import * as kinds from 'podless/kinds';`,
    "import { addIf, containersOf, isShort, orDefault, refusal } from '../helpers.js';",
    ...declared.map(([, declaration]) => expanded(declaration)),
    `const check = ${random.chance(0.1) ? `(() => ${code})()` : code};`,
    `export default ${type}(${kind.kind}, { ${reads}...${expanded('#options')} }, check);`,
  ].join('\n');
}
