/** kluctl's and Helm's annotations. They are parsed at build time, so that an error can name the file. */

import { durationMs } from '../../core/duration.ts';
import { suggestion } from '../../core/schema-check.ts';
import { isTrue } from '../metadata.ts';
import type { DeletePolicy, DeployHook, HookEvent } from '../plan.ts';
import { conflictAnnotation, diffAnnotation } from './field-rules.ts';

export type Annotations = Record<string, string | undefined>;

const flags = [
  'delete',
  'force-managed',
  'hook-wait',
  'ignore',
  'is-ready',
  'skip-delete',
  'skip-delete-if-tags',
  'validate-ignore',
  'wait-readiness',
].map((name) => `kluctl.io/${name}`);

const known = [
  ...flags,
  ...['hook', 'hook-weight', 'hook-delete-policy', 'hook-timeout', 'deployment-item-dir'].map(
    (name) => `kluctl.io/${name}`,
  ),
];

export function flag(annotations: Annotations, key: string): boolean | undefined {
  const value = annotations[key];
  if (value === undefined) return undefined;
  if (!isTrue(value) && !/^(0|f|false)$/i.test(value)) throw new Error(`${key}: expected "true" or "false"`);
  return isTrue(value);
}

export function checkAnnotations(annotations: Annotations): void {
  for (const key of Object.keys(annotations).filter((name) => name.startsWith('kluctl.io/'))) {
    if (flags.includes(key)) flag(annotations, key);
    if (known.includes(key) || conflictAnnotation.test(key) || diffAnnotation.test(key)) continue;
    const short = (name: string): string => name.slice('kluctl.io/'.length);
    const near = suggestion(short(key), [...known.map(short), 'force-apply', 'ignore-conflicts', 'ignore-diff']);
    throw new Error(`the annotation ${key} is not supported${near}`);
  }
}

const kluctlEvents = new Map<string, HookEvent[]>(
  (['pre', 'post'] as const).flatMap((phase): [string, HookEvent[]][] => [
    [`${phase}-deploy`, [`${phase}-initial`, `${phase}-upgrade`]],
    [`${phase}-deploy-initial`, [`${phase}-initial`]],
    [`${phase}-deploy-upgrade`, [`${phase}-upgrade`]],
  ]),
);

const helmEvents = new Map<string, HookEvent[]>(
  (['pre', 'post'] as const).flatMap((phase): [string, HookEvent[]][] => [
    [`${phase}-install`, [`${phase}-initial`]],
    [`${phase}-upgrade`, [`${phase}-upgrade`]],
    [`${phase}-delete`, []],
    [`${phase}-rollback`, []],
  ]),
);

const deletePolicies: DeletePolicy[] = ['before-hook-creation', 'hook-succeeded', 'hook-failed'];

function commaSeparated(annotations: Annotations, key: string, allowed?: string[]): string[] {
  const values = (annotations[key] ?? '').split(',').flatMap((value) => value.trim() || []);
  const wrong = values.find((value) => allowed && !allowed.includes(value));
  if (wrong) throw new Error(`${key}: "${wrong}" is not one of ${allowed?.join(', ')}`);
  return values;
}

function weightOf(annotations: Annotations): number {
  const key = 'kluctl.io/hook-weight' in annotations ? 'kluctl.io/hook-weight' : 'helm.sh/hook-weight';
  const text = annotations[key] ?? '0';
  if (!/^[-+]?\d+$/.test(text.trim())) throw new Error(`${key}: "${text}" is not a whole number`);
  return Number(text);
}

/** Undefined for an ordinary object. A hook with no event never runs. */
export function hookOf(annotations: Annotations, warn: (message: string) => void): DeployHook | undefined {
  const kluctl = commaSeparated(annotations, 'kluctl.io/hook', [...kluctlEvents.keys()]);
  const { helm = [], others = [] } = Object.groupBy(commaSeparated(annotations, 'helm.sh/hook'), (value) =>
    helmEvents.has(value) ? 'helm' : 'others',
  );
  const isHook = kluctl.length + helm.length > 0;
  for (const value of others) {
    warn(`helm.sh/hook: ${value} is not supported${isHook ? '' : ', so it is applied as an ordinary object'}`);
  }
  if (!isHook) return undefined;
  const policies = ['kluctl.io', 'helm.sh'].flatMap((tool) =>
    commaSeparated(annotations, `${tool}/hook-delete-policy`, deletePolicies),
  );
  const timeout = annotations['kluctl.io/hook-timeout'];
  return {
    events: [...kluctl.map((value) => kluctlEvents.get(value)), ...helm.map((value) => helmEvents.get(value))].flatMap(
      (events) => events ?? [],
    ),
    weight: weightOf(annotations),
    deletePolicies: policies.length > 0 ? (policies as DeletePolicy[]) : ['before-hook-creation'],
    timeoutMs: timeout === undefined ? undefined : durationMs(timeout),
  };
}
