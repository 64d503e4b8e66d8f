/** `x-kubernetes-validations`. A rule's result counts only where it is sure to be the same in Kubernetes. */
import { Optional } from '@marcbachmann/cel-js';
import { isRecord } from '../../core/json.ts';
import { mask } from '../../core/redact.ts';
import { type Field, isInteger, type Value } from '../field.ts';
import { compile, type Program } from './cel-program.ts';
import { type CelRule, childrenOf, isResourceField, type Schema, schemaOfKey } from './structural.ts';

const isAscii = (text: string): boolean => /^\p{ASCII}*$/u.test(text);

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
  ascii = true;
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
    if (!isAscii(text)) this.ascii = false;
    if (format === 'byte' || format === 'duration') this.exact = false;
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
  const isSure = conversion.exact && program.isCertain && (conversion.ascii || !program.needsAscii);
  if (conversion.masked || (isSure && result === true)) return;
  const text = String(rule.rule).trim().replace(/\s+/g, ' ');
  if (isSure && result === false) {
    fieldAt(field, rule.fieldPath ?? '').error(rule.message?.trim() || `must satisfy ${text}`);
  } else field.add('doubt', `only an API server can evaluate the rule ${text}`);
}

/** For a value that fits its schema. */
export function checkCelRules(field: Field, schema: Schema): void {
  if (field.value === null || field.isMasked) return;
  for (const rule of schema['x-kubernetes-validations'] ?? []) if (rule) checkRule(field, schema, rule);
  for (const [child, own] of childrenOf(field, schema)) if (own) checkCelRules(child, own);
}
