/** `x-kubernetes-validations`. The library's CEL is not quite Kubernetes', so a rule refuses only where they agree. */
import { isIP } from 'node:net';
import { type ASTNode, Environment, Optional, type ParseResult } from '@marcbachmann/cel-js';
import { isRecord } from '../../core/json.ts';
import { mask } from '../../core/redact.ts';
import { type Field, isInteger, type Value } from '../field.ts';
import { compilePattern } from './formats.ts';
import { type CelRule, childrenOf, isResourceField, type Schema, schemaOfKey } from './structural.ts';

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
  .registerFunction('isIP(string): bool', (text: string) => isIP(text) !== 0 && !/%|^::ffff:/i.test(text));

/** The functions that give the same result in both, on ASCII text. */
const agreedFunctions = new Set([
  ...['has', 'all', 'exists', 'exists_one', 'filter', 'map', 'size', 'type', 'dyn', 'int', 'double', 'duration'],
  ...['startsWith', 'endsWith', 'contains', 'matches', 'split', 'join', 'substring', 'indexOf', 'lastIndexOf'],
  ...['lowerAscii', 'upperAscii', 'trim', 'isIP', 'hasValue', 'value', 'orValue'],
]);

const isAscii = (text: string): boolean => /^\p{ASCII}*$/u.test(text);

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
    if (node.op !== '.') return node.op === 'value';
    const fields = descendantsOf(schema).flatMap(({ properties }) => properties?.[node.args[1]] ?? []);
    return fields.length > 0 && !fields.some(hasUnorderedList);
  }
  return nodes.some((node) => {
    if (node.op === 'in') return !isPlain(node.args[0]);
    if (node.op !== '==' && node.op !== '!=' && node.op !== '+') return false;
    return !node.args.some(({ op }) => op === 'value') && !node.args.every(isPlain);
  });
}

interface Program {
  /** Undefined if the library cannot read the rule. */
  run?: ParseResult;
  usesOldSelf: boolean;
  /** The fields of `self` that the rule reads. Undefined if it uses `self` as a whole. */
  reads?: Set<string>;
  isCertain(): boolean;
}

function fieldsRead(nodes: ASTNode[]): Set<string> | undefined {
  const isSelf = ({ op, args }: ASTNode): boolean => op === 'id' && args === 'self';
  const names = nodes.flatMap((node) => (node.op === '.' && isSelf(node.args[0]) ? node.args[1] : []));
  return names.length === nodes.filter(isSelf).length ? new Set(names) : undefined;
}

function compile(rule: string, schema: Schema): Program {
  try {
    const nodes = nodesOf(environment.parse(rule).ast);
    const calls = nodes.filter((node) => node.op === 'call' || node.op === 'rcall');
    // The library's own `matches` takes JavaScript's syntax, and cannot be replaced, so the calls are renamed.
    const source = calls
      .flatMap((node) =>
        node.op === 'rcall' && node.args[0] === 'matches' ? rule.indexOf('matches', node.args[1].end) : [],
      )
      .sort((a, b) => b - a)
      .reduce((text, at) => `${text.slice(0, at)}matchesRe2${text.slice(at + 'matches'.length)}`, rule);
    let certain: boolean | undefined;
    return {
      run: environment.parse(source),
      usesOldSelf: nodes.some(({ op, args }) => op === 'id' && args === 'oldSelf'),
      reads: fieldsRead(nodes),
      isCertain: () =>
        (certain ??= calls.every(({ args }) => agreedFunctions.has(args[0])) && !mayCompareUnordered(nodes, schema)),
    };
  } catch {
    return { usesOldSelf: /\boldSelf\b/.test(rule), isCertain: () => false };
  }
}

const programs = new WeakMap<CelRule, Program>();

const reserved = new Set([
  ...['true', 'false', 'null', 'in', 'as', 'break', 'const', 'continue', 'else', 'for', 'function', 'if', 'import'],
  ...['let', 'loop', 'package', 'namespace', 'return', 'var', 'void', 'while'],
]);
const escapes: Record<string, string> = { __: '__underscores__', '.': '__dot__', '-': '__dash__', '/': '__slash__' };

/** The names by which a rule can reach a property. */
const namesOf = (key: string): string[] =>
  reserved.has(key) ? [key, `__${key}__`] : [key.replace(/__|[./-]/g, (found) => escapes[found] as string)];

/** Converts values to what rules see. `exact` turns false if Kubernetes might show them something else. */
class Conversion {
  exact = true;
  masked = false;

  of(value: Value, schema: Schema | undefined, only?: Set<string>): unknown {
    if (value === null || !schema) this.exact = false;
    if (Array.isArray(value)) return value.map((item) => this.of(item, schema?.items));
    if (isRecord(value)) return this.#map(value, schema ?? {}, only);
    if (typeof value === 'string') return this.#text(value, schema?.format ?? '');
    return isInteger(value) && schema?.type !== 'number' ? BigInt(value) : value;
  }

  #text(text: string, format: string): unknown {
    if (text === mask) this.masked = true;
    if (!isAscii(text) || format === 'byte' || format === 'duration') this.exact = false;
    if (format !== 'date' && format !== 'date-time') return text;
    if (/\.\d{4}/.test(text)) this.exact = false;
    return new Date(text);
  }

  #map(value: Value, schema: Schema, only?: Set<string>): Map<string, unknown> {
    const fields = new Map<string, unknown>();
    for (const [key, field] of Object.entries(value)) {
      const names = schema.additionalProperties ? [key] : namesOf(key);
      if (field === undefined || (only && !names.some((name) => only.has(name)))) continue;
      const converted = isResourceField(schema, key) ? field : this.of(field, schemaOfKey(schema, key));
      for (const name of names) fields.set(name, converted);
    }
    return fields;
  }
}

function evaluate({ run }: Program, self: unknown): unknown {
  try {
    return run?.({ self, oldSelf: Optional.none() });
  } catch {
    // The error may quote a value, and may be the library's rather than the rule's.
    return undefined;
  }
}

/** Follows a rule's `fieldPath`, such as `.limits['a.b']`. */
const fieldAt = (field: Field, path: string): Field =>
  [...path.matchAll(/\.([^.[]+)|\['([^']*)'\]/g)].reduce(
    (parent, [, name, key = '']) => (name ? parent.at(name) : parent.entry(key)),
    field,
  );

function checkRule(field: Field, schema: Schema, rule: CelRule): void {
  const program = programs.get(rule) ?? compile(rule.rule ?? '', schema);
  programs.set(rule, program);
  // A rule that compares with the old object does not run on a new one.
  if (program.usesOldSelf && !rule.optionalOldSelf) return;
  const conversion = new Conversion();
  const result = evaluate(program, conversion.of(field.value, schema, program.reads));
  if (result === true || conversion.masked) return;
  const text = String(rule.rule).trim().replace(/\s+/g, ' ');
  if (result === false && conversion.exact && program.isCertain()) {
    fieldAt(field, rule.fieldPath ?? '').error(rule.message?.trim() || `must satisfy ${text}`);
  } else field.add('doubt', `only an API server can evaluate the rule ${text}`);
}

/** For a value that fits its schema. */
export function checkCelRules(field: Field, schema: Schema): void {
  if (field.value === null || field.isMasked) return;
  for (const rule of schema['x-kubernetes-validations'] ?? []) if (rule) checkRule(field, schema, rule);
  for (const [child, own] of childrenOf(field, schema)) if (own) checkCelRules(child, own);
}
