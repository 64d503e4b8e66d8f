/** Reads a CEL rule of a CRD. The library's CEL is not quite Kubernetes', so this also tells whether they agree on it. */
import { isIP } from 'node:net';
import { type ASTNode, Environment, type ParseResult } from '@marcbachmann/cel-js';
import { isRecord } from '../../core/json.ts';
import type { Value } from '../field.ts';
import { compilePattern } from './formats.ts';
import type { Schema } from './structural.ts';

function matches(text: string, pattern: string): boolean {
  const compiled = compilePattern(pattern);
  if (!compiled) throw new Error('not a pattern');
  return compiled.matcher(text).find();
}

const environment = new Environment({
  unlistedVariablesAreDyn: true,
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
})
  .registerFunction('string.matchesRe2(string): bool', matches)
  .registerFunction('hasField(map, string): bool', (map: Value, name: string) =>
    map instanceof Map ? map.has(name) : Object.hasOwn(map, name),
  )
  .registerFunction('isIP(string): bool', (text: string) => isIP(text) !== 0 && !/%|^::ffff:/i.test(text));

/** The functions that give the same result in both only on ASCII text. */
const asciiFunctions = ['split', 'substring', 'indexOf', 'lastIndexOf', 'lowerAscii', 'upperAscii', 'trim'];

const agreedFunctions = new Set([
  ...['has', 'all', 'exists', 'exists_one', 'filter', 'map', 'size', 'type', 'dyn', 'int', 'double', 'duration'],
  ...['startsWith', 'endsWith', 'contains', 'matches', 'join', 'isIP', 'hasValue', 'value', 'orValue'],
  ...asciiFunctions,
]);

function nodesOf(node: ASTNode): ASTNode[] {
  const operands = node.op === 'value' ? [] : [node.args].flat(3).filter((each) => isRecord(each));
  return [node, ...(operands as unknown as ASTNode[]).flatMap(nodesOf)];
}

const subschemasOf = ({ properties, additionalProperties, items }: Schema): Schema[] =>
  [...Object.values(properties ?? {}), additionalProperties, items].filter((each) => isRecord(each)) as Schema[];

const descendantsOf = (schema: Schema): Schema[] => [schema, ...subschemasOf(schema).flatMap(descendantsOf)];

const hasUnorderedList = (schema: Schema): boolean =>
  descendantsOf(schema).some((each) => /^(set|map)$/.test(each['x-kubernetes-list-type'] ?? ''));

/** Kubernetes compares and joins the lists of type set and map without regard to order. */
function mayCompareUnordered(nodes: ASTNode[], schema: Schema): boolean {
  if (!hasUnorderedList(schema)) return false;
  function isPlain(node: ASTNode): boolean {
    if (node.op === 'call' || node.op === 'rcall') return !/^(filter|map|dyn|value|orValue)$/.test(node.args[0]);
    if (node.op === '?:') return isPlain(node.args[1]) && isPlain(node.args[2]);
    // An operator gives a list only by joining two, which is looked at on its own.
    if (node.op !== '.') return !['id', 'list', 'map', '[]', '[?]', '.?'].includes(node.op);
    const fields = descendantsOf(schema).flatMap(({ properties }) => properties?.[node.args[1]] ?? []);
    return fields.length > 0 && !fields.some(hasUnorderedList);
  }
  return nodes.some((node) => {
    if (node.op === 'in') return !isPlain(node.args[0]);
    if (node.op !== '==' && node.op !== '!=' && node.op !== '+') return false;
    return !node.args.some(({ op }) => op === 'value') && !node.args.every(isPlain);
  });
}

export interface Program {
  /** Undefined if the library cannot read the rule. */
  run?: ParseResult;
  usesOldSelf: boolean;
  /** The fields of `self` that the rule reads. Undefined if it uses `self` as a whole. */
  reads?: Set<string>;
  isCertain: boolean;
  needsAscii?: boolean;
}

function fieldsRead(nodes: ASTNode[]): Set<string> | undefined {
  const isSelf = ({ op, args }: ASTNode): boolean => op === 'id' && args === 'self';
  const names = nodes.flatMap((node) => (node.op === '.' && isSelf(node.args[0]) ? node.args[1] : []));
  return names.length === nodes.filter(isSelf).length ? new Set(names) : undefined;
}

/** A range of a rule's text, and what replaces it. */
type Edit = [start: number, end: number, text: string];

function editsFor(rule: string, node: ASTNode): Edit[] {
  if (node.op === 'rcall' && node.args[0] === 'matches') {
    const at = rule.indexOf('matches', node.args[1].end);
    return [[at, at + 'matches'.length, 'matchesRe2']];
  }
  const selection = node.op === 'call' && node.args[0] === 'has' ? node.args[1][0] : undefined;
  if (selection?.op !== '.') return [];
  return [
    [node.start, node.start + 'has'.length, 'hasField'],
    [rule.lastIndexOf('.', selection.end - 1), selection.end, `, '${selection.args[1]}'`],
  ];
}

/**
 * The library's `matches` takes JavaScript's syntax, and its `has` takes no index, as in `has(self[0].name)`. It does
 * not let them be replaced, so the calls are renamed.
 */
const withOwnFunctions = (rule: string, nodes: ASTNode[]): string =>
  nodes
    .flatMap((node) => editsFor(rule, node))
    .sort(([a], [b]) => b - a)
    .reduce((text, [start, end, replacement]) => text.slice(0, start) + replacement + text.slice(end), rule);

export function compile(rule: string, schema: Schema): Program {
  try {
    const nodes = nodesOf(environment.parse(rule).ast);
    const calls = nodes.filter((node) => node.op === 'call' || node.op === 'rcall');
    return {
      run: environment.parse(withOwnFunctions(rule, nodes)),
      usesOldSelf: nodes.some(({ op, args }) => op === 'id' && args === 'oldSelf'),
      reads: fieldsRead(nodes),
      isCertain: calls.every(({ args }) => agreedFunctions.has(args[0])) && !mayCompareUnordered(nodes, schema),
      needsAscii: calls.some(({ args }) => asciiFunctions.includes(args[0])),
    };
  } catch {
    return { usesOldSelf: /\boldSelf\b/.test(rule), isCertain: false };
  }
}
