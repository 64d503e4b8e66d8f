/** The parts from which the API server's validations are put together. They run on objects whose types are right. */
import { isRecord } from '../core/json.ts';
import type { Field, Value } from './field.ts';

export type Rule = (field: Field) => void;

/** Go cannot tell most of these from an absent field. */
export const isUnset = (value: unknown): boolean =>
  value === undefined || value === null || value === '' || (Array.isArray(value) && value.length === 0);

export const required: Rule = (field) => {
  if (isUnset(field.value)) field.error('is required');
};

export const all =
  (...rules: Rule[]): Rule =>
  (field) => {
    for (const rule of rules) rule(field);
  };

/** Rules for a struct's fields, and then for the whole. Only `required` runs on a field that is unset. */
export function struct(fields: Record<string, Rule | Rule[]>, ...whole: Rule[]): Rule {
  const entries = Object.entries(fields).map(([name, given]) => {
    const rules = [given].flat();
    return { name, rule: all(...rules), isRequired: rules.includes(required) };
  });
  const wholeRule = all(...whole);
  return (field) => {
    for (const { name, rule, isRequired } of entries) {
      if (!isUnset(field.value?.[name])) rule(field.at(name));
      else if (isRequired) required(field.at(name));
    }
    if (isRecord(field.value)) wholeRule(field);
  };
}

/** Rules for each item of a list, or each value of a map. */
export const each =
  (...rules: Rule[]): Rule =>
  (field) => {
    for (const entry of field.entries()) for (const rule of rules) rule(entry);
  };

export const must =
  (holds: (value: Value) => unknown, message: string): Rule =>
  (field) => {
    if (!holds(field.value)) field.error(message);
  };

export const forbidden = (why: string): Rule => must(isUnset, `may not be set ${why}`);

export const when =
  (applies: (value: Value) => unknown, ...rules: Rule[]): Rule =>
  (field) => {
    if (applies(field.value)) for (const rule of rules) rule(field);
  };

/** A rule that differs from Kubernetes 1.`minor` on. */
export const since =
  (minor: number, rule: Rule, before?: Rule): Rule =>
  (field) =>
    (field.report.minor >= minor ? rule : before)?.(field);

export const oneOf = (...values: string[]): Rule =>
  must((value) => values.includes(value), `must be ${values.length > 1 ? 'one of ' : ''}${values.join(', ')}`);

export const between = (least: number, most: number): Rule =>
  must((value) => value >= least && value <= most, `must be between ${least} and ${most}`);

export const atLeast = (least: number): Rule => must((value) => value >= least, `must be at least ${least}`);

export const notNegative = atLeast(0);

export const maxLength = (most: number): Rule =>
  must((value) => value.length <= most, `must have at most ${most} characters`);

const countSet = (value: Value, names: string[]): number => names.filter((name) => !isUnset(value?.[name])).length;

export const exactlyOne = (...names: string[]): Rule =>
  must((value) => countSet(value, names) === 1, `must have exactly one of ${names.join(', ')}`);

export const atMostOne = (...names: string[]): Rule =>
  must((value) => countSet(value, names) <= 1, `may have only one of ${names.join(', ')}`);

/** Reports each of `fields` that has the same identity as an earlier one. An unset identity is passed over. */
export function refuseRepeats(fields: Field[], message: string, identityOf = (value: Value): unknown => value): void {
  const seen = new Set<unknown>();
  for (const field of fields) {
    const identity = identityOf(field.value);
    if (seen.has(identity)) field.error(message);
    else if (!isUnset(identity)) seen.add(identity);
  }
}

/** No two items of a list may have the same value in this field. */
export const unique =
  (name: string): Rule =>
  (list) =>
    refuseRepeats(
      list.entries().map((item) => item.at(name)),
      'is already used by an earlier item',
    );
