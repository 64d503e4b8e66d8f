import type { FunctionName } from '../core/names.ts';
import type { AdmissionHook } from './admission.ts';
import type { ConvertHook } from './conversion.ts';
import type { Described } from './definition.ts';
import type { EventHook, WatchOptions } from './events.ts';
import type { HealthHook } from './health.ts';

export type Hook = AdmissionHook<'validate'> | AdmissionHook<'mutate'> | ConvertHook | EventHook | HealthHook;

export type HookType = Hook['type'];

/** A hook without its code, for functions that register hooks and never run them. */
export type HookInfo = Described<Hook>;

/**
 * Each binding type, in listing order, with the functions that run its hooks. A function's bundle,
 * RBAC rules and IAM statements all follow from this. What else differs by type or by function is a `Record` over these
 * names, so a new one does not compile until it is complete.
 */
const functionsByType = {
  // A Pod validator judges a workload's template as the Pod mutators would leave it.
  mutate: ['mutate', 'validate', 'audit'],
  validate: ['validate', 'audit'],
  convert: ['convert'],
  onStartup: ['events'],
  schedule: ['events'],
  watch: ['events'],
  // reconcile judges health when it waits for an object to become ready.
  health: ['status', 'reconcile'],
} as const satisfies Record<HookType, readonly [FunctionName, ...FunctionName[]]>;

export const hookTypes = Object.keys(functionsByType) as readonly HookType[];

type TypesRunBy<Name extends FunctionName> = {
  [Type in HookType]: Name extends (typeof functionsByType)[Type][number] ? Type : never;
}[HookType];

/** The hooks of some binding types, in run order, which the build has settled. */
export function hooksOfType<H extends { type: HookType }, Type extends HookType>(
  hooks: readonly H[],
  ...types: Type[]
): Extract<H, { type: Type }>[] {
  return hooks.filter((hook): hook is Extract<H, { type: Type }> => types.includes(hook.type as Type));
}

/** The hooks of every binding type that a function runs. */
export function hooksRunBy<Name extends FunctionName>(
  name: Name,
  hooks: readonly Hook[],
): Extract<Hook, { type: TypesRunBy<Name> }>[] {
  const types = hookTypes.filter((type) => functionsByType[type].some((runner) => runner === name));
  return hooksOfType(hooks, ...(types as TypesRunBy<Name>[]));
}

/** The watch hooks for which a write starts `events` at once. */
export const wakingHooks = <H extends HookInfo>(hooks: readonly H[]): Extract<H, { type: 'watch' }>[] =>
  hooksOfType(hooks, 'watch').filter(({ options }) => (options as WatchOptions).wake);
