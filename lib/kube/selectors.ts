export interface LabelRequirement {
  key: string;
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist';
  values?: string[];
}

/** A Kubernetes label selector. Every requirement must hold, so an empty one matches everything. */
export interface LabelSelector {
  matchLabels?: Record<string, string>;
  matchExpressions?: LabelRequirement[];
}

/** A selector, or the labels that must all be present. */
export type Labels = LabelSelector | Record<string, string>;

export function toSelector(labels: Labels): LabelSelector {
  const isSelector = typeof labels.matchLabels === 'object' || typeof labels.matchExpressions === 'object';
  return isSelector ? (labels as LabelSelector) : { matchLabels: labels as Record<string, string> };
}

export function requirementsOf({ matchLabels, matchExpressions }: LabelSelector): LabelRequirement[] {
  const equalities = Object.entries(matchLabels ?? {}).map(
    ([key, value]): LabelRequirement => ({ key, operator: 'In', values: [value] }),
  );
  return [...equalities, ...(matchExpressions ?? [])];
}

function meets(labels: Record<string, string>, { key, operator, values }: LabelRequirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  switch (operator) {
    case 'In':
      return value !== undefined && Boolean(values?.includes(value));
    case 'NotIn':
      return value === undefined || !values?.includes(value);
    case 'Exists':
      return value !== undefined;
    case 'DoesNotExist':
      return value === undefined;
    default:
      return false;
  }
}

export function labelMatcher(selector: LabelSelector): (labels?: Record<string, string> | null) => boolean {
  const requirements = requirementsOf(selector);
  return (labels) => requirements.every((requirement) => meets(labels ?? {}, requirement));
}

/** Whether an object's labels match a selector, or include all of a map. */
export const matchesLabels = (selector: Labels, labels?: Record<string, string>): boolean =>
  labelMatcher(toSelector(selector))(labels);

const labelText = /^[\w./-]*$/;

function printRequirement({ key, operator, values = [] }: LabelRequirement): string {
  // A comma or bracket in a value would otherwise change what the query selects.
  const invalid = [key, ...values].filter((text) => typeof text !== 'string' || !labelText.test(text));
  if (invalid.length > 0) throw new Error(`${JSON.stringify(invalid[0])} cannot be part of a label`);
  if (operator === 'Exists') return key;
  if (operator === 'DoesNotExist') return `!${key}`;
  if (operator !== 'In' && operator !== 'NotIn') throw new Error(`unknown selector operator "${operator}"`);
  if (values.length === 0) throw new Error(`the selector operator ${operator} needs values`);
  if (values.length === 1) return `${key}${operator === 'In' ? '=' : '!='}${values[0]}`;
  return `${key} ${operator.toLowerCase()} (${values.join(',')})`;
}

/** The text of a `labelSelector` query. */
export const printSelector = (labels: Labels): string =>
  requirementsOf(toSelector(labels)).map(printRequirement).join(',');

export interface FieldRequirement {
  field: string;
  value: string;
  /** Default: `=`. */
  operator?: '=' | '!=';
}

/** Requirements, or the values that fields such as `metadata.name` must equal. */
export type Fields = FieldRequirement[] | Record<string, string>;

export const fieldRequirements = (fields: Fields): FieldRequirement[] =>
  Array.isArray(fields) ? fields : Object.entries(fields).map(([field, value]) => ({ field, value }));

/** The text of a `fieldSelector` query. */
export const printFields = (fields: Fields): string =>
  fieldRequirements(fields)
    .map(({ field, operator = '=', value }) => `${field}${operator}${value.replace(/[\\,=]/g, '\\$&')}`)
    .join(',');
