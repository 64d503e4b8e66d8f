import { mask } from '../core/redact.ts';
import type { AnyObject } from '../kube/objects.ts';

export interface SchemaFinding {
  /** The API server would refuse the object, or warn of it. A doubt is what could not be checked offline. */
  severity: 'error' | 'warning' | 'doubt';
  path: (string | number)[];
  /** The path as Kubernetes writes it, such as `spec.containers[0].image`. Empty for the whole object. */
  field: string;
  /** Never quotes a value that could be secret. */
  message: string;
}

/** Any part of an object. */
export type Value = AnyObject[string];

/** What the fields of one object share. */
interface Report {
  findings: SchemaFinding[];
  /** The 31 of Kubernetes 1.31. */
  minor: number;
}

/** A value and its place in an object. Paths are built only for findings, as most fields have none. */
export class Field {
  readonly value: Value;
  readonly report: Report;
  readonly #parent: Field | undefined;
  readonly #key: string | number;
  readonly #bracketed: boolean;

  constructor(
    value: Value,
    report: Report = { findings: [], minor: 0 },
    parent?: Field,
    key: string | number = '',
    bracketed = false,
  ) {
    this.value = value;
    this.report = report;
    this.#parent = parent;
    this.#key = key;
    this.#bracketed = bracketed;
  }

  get key(): string {
    return String(this.#key);
  }

  /** `podless render` masks secret values, so nothing is known of this one. */
  get isMasked(): boolean {
    return this.value === mask;
  }

  /** A field of a struct. */
  at(name: string): Field {
    return new Field(this.value?.[name], this.report, this, name);
  }

  /** An entry of a map, or an item of a list. */
  entry(key: string | number): Field {
    return new Field(this.value?.[key], this.report, this, key, true);
  }

  /** The entries of a map, or the items of a list. */
  entries(): Field[] {
    if (Array.isArray(this.value)) return this.value.map((_item, index) => this.entry(index));
    return Object.keys(this.value ?? {}).map((key) => this.entry(key));
  }

  /** The same place with another value. */
  with(value: Value, report = this.report): Field {
    return new Field(value, report, this.#parent, this.#key, this.#bracketed);
  }

  /** The findings of `check`, which are not reported. */
  trial(check: (field: Field) => void): SchemaFinding[] {
    const report = { ...this.report, findings: [] };
    check(this.with(this.value, report));
    return report.findings;
  }

  /** Reports a fault of the value, unless it is masked. */
  error(message: string): void {
    if (!this.isMasked) this.add('error', message);
  }

  add(severity: SchemaFinding['severity'], message: string): void {
    this.report.findings.push({ severity, ...this.#place(), message });
  }

  #place(): Pick<SchemaFinding, 'path' | 'field'> {
    if (!this.#parent) return { path: [], field: '' };
    const { path, field } = this.#parent.#place();
    const step = this.#bracketed ? `[${this.#key}]` : `${field && '.'}${this.#key}`;
    return { path: [...path, this.#key], field: field + step };
  }
}

export const isError = ({ severity }: SchemaFinding): boolean => severity === 'error';

export const describeFinding = ({ field, message }: SchemaFinding): string =>
  field ? `${field}: ${message}` : message;

export const isInteger = (value: unknown): value is number | bigint =>
  Number.isInteger(value) || typeof value === 'bigint';

export const fitsBits = (value: unknown, bits: number): boolean =>
  isInteger(value) && value >= -(2 ** (bits - 1)) && value < 2 ** (bits - 1);

function describeType(value: unknown): string {
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'a list';
  if (isInteger(value)) return 'an integer';
  return typeof value === 'number' ? 'a fraction' : typeof value === 'object' ? 'a map' : `a ${typeof value}`;
}

/** Such as `expected a string, not a boolean; quote it`. */
export function wrongType(expected: string, value: unknown): string {
  const advice = expected === 'a string' && typeof value !== 'object' ? '; quote it' : '';
  return `expected ${expected}, not ${describeType(value)}${advice}`;
}
