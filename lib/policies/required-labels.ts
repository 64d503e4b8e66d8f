import * as z from 'zod/mini';
import { labelKeyPattern, labelValuePattern } from '../core/names.ts';
import { type AnyObject, validate } from '../index.ts';
import { CronJob, DaemonSet, Deployment, StatefulSet } from '../kinds.ts';
import { checkOptions, listOf, type PolicyOptions, type Validator } from './options.ts';
import { denyUnlessKept } from './updates.ts';

/** The options of `requiredLabels`. As on any hook, `labels` selects the objects to review. */
export interface RequiredLabelsOptions extends PolicyOptions {
  /** The labels that must have a value. */
  keys: string[];
  /** For some of those keys, the allowed values, or a pattern. Anchor it with `^` and `$`. */
  values?: Record<string, string[] | RegExp>;
  /** Default: Deployment, StatefulSet, DaemonSet and CronJob. */
  kinds?: { apiVersion: string; kind: string }[];
}

/** What the control plane creates by itself, with no way to give it labels. */
const isBuiltIn = ({ kind, metadata: { name, namespace } }: AnyObject): boolean =>
  (kind === 'ConfigMap' && name === 'kube-root-ca.crt') ||
  (kind === 'ServiceAccount' && name === 'default') ||
  (kind === 'Namespace' && (name === 'default' || name === 'kube-public')) ||
  (['Service', 'Endpoints', 'EndpointSlice'].includes(kind) && namespace === 'default' && name === 'kubernetes');

function labelOf(object: AnyObject | undefined, key: string): string | undefined {
  const labels = object?.metadata.labels;
  return labels && Object.hasOwn(labels, key) ? labels[key] : undefined;
}

function checkLabelOptions(given: RequiredLabelsOptions): void {
  const key = 'expected a label key, such as team or example.com/team';
  const kind = 'expected a kind, such as Deployment from podless/kinds';
  const rule = 'expected a list of values, or a regular expression without the flags g and y';
  const isRule = (value: unknown): boolean =>
    value instanceof RegExp
      ? !value.global && !value.sticky
      : Array.isArray(value) && value.length > 0 && value.every((each) => typeof each === 'string');
  checkOptions('requiredLabels', given, {
    keys: listOf(z.string(key).check(z.regex(labelKeyPattern, key)), 'label keys'),
    values: z.optional(z.record(z.string(), z.custom(isRule, rule), 'expected an object, by label key')),
    kinds: z.optional(listOf(z.object({ apiVersion: z.string(kind), kind: z.string(kind) }, kind), 'kinds')),
  });
  const stray = Object.keys(given.values ?? {}).find((each) => !given.keys.includes(each));
  if (stray !== undefined) throw new Error(`requiredLabels: values: ${stray} is not one of the keys`);
  for (const [label, allowed] of Object.entries(given.values ?? {})) {
    const odd = Array.isArray(allowed) ? allowed.find((each) => !each || !labelValuePattern.test(each)) : undefined;
    if (odd === undefined) continue;
    const help = 'for a pattern use a regular expression, and for any value leave the key out of values';
    throw new Error(`requiredLabels: values.${label}: a required label cannot have the value "${odd}"; ${help}`);
  }
}

/**
 * Requires labels, and optionally certain values of them.
 *
 * @example
 * export const owned = requiredLabels({ kinds: [Namespace], keys: ['team', 'tier'], values: { tier: ['web', 'db'] } });
 */
export function requiredLabels(given: RequiredLabelsOptions): Validator {
  checkLabelOptions(given);
  const { keys, values = {}, kinds = [Deployment, StatefulSet, DaemonSet, CronJob], ...options } = given;

  function faultOf(key: string, value: string | undefined): string | false {
    const rule = Object.hasOwn(values, key) ? values[key] : undefined;
    if (!value) return `needs the label ${key}`;
    if (Array.isArray(rule)) return !rule.includes(value) && `the label ${key} must be one of ${rule.join(', ')}`;
    return rule !== undefined && !rule.test(value) && `the label ${key} must match ${rule}`;
  }

  return validate(kinds, options, ({ object, oldObject, operation, userInfo }) =>
    keys.map((key) => {
      const value = labelOf(object, key);
      const fault = !isBuiltIn(object) && faultOf(key, value);
      if (!fault || userInfo.username === 'system:apiserver') return undefined;
      const isKept = operation === 'UPDATE' && labelOf(oldObject, key) === value;
      return denyUnlessKept(isKept, fault, `metadata.labels[${key}]`);
    }),
  );
}
