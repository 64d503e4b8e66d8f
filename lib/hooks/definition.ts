import type * as z from 'zod';
import type { commonOptions } from './schemas/common.ts';

/** Options that every hook takes. */
export type CommonOptions = z.input<typeof commonOptions>;

/** What the build adds to a definition. */
export interface Identity {
  name: string;
  /** Relative to the project. */
  file: string;
}

/** A definition, once the build has named it. */
export type Named<Definition> = Definition & Identity;

/** A hook as JSON holds it, without its code. This drops only top-level functions, so a definition must nest none. */
export type Described<Hook> = {
  [Key in keyof Hook as NonNullable<Hook[Key]> extends (...args: never) => unknown ? never : Key]: Hook[Key];
};

// `Symbol.for`, because the hooks and the CLI that inspects them each have their own copy of this module.
const sequenceKey = Symbol.for('podless.hook');
let defined = 0;

/** The build sets this while a file loads, to learn of hooks that it does not export. */
export const definitionLog = globalThis as { podlessDefinitions?: { type: string }[] };

/** Marks a definition as a hook. Options are checked by the build, so that a cold start need not. */
export function define<Definition extends { type: string; options: CommonOptions }>(
  definition: Definition,
): Definition {
  definitionLog.podlessDefinitions?.push(definition);
  return Object.assign(definition, { [sequenceKey]: ++defined });
}

/** A number that grows in the order in which hooks were defined; undefined for anything that is not a hook. */
export const sequenceOf = (value: unknown): number | undefined =>
  (value as Record<symbol, number> | null | undefined)?.[sequenceKey];

/** The last arguments of a hook function: options are optional, and come before the code. */
export type WithOptions<Options, Code> = [code: Code] | [options: Options, code: Code];

export const splitOptions = <Options, Code>(args: WithOptions<Options, Code>): [Options, Code] =>
  args.length === 1 ? [{} as Options, args[0]] : args;

export type Awaitable<T> = T | Promise<T>;

/** Where a kind keeps what `defineKind` was given. Registered, as the hooks and the CLI are separate bundles. */
export const kindDefinitionKey = Symbol.for('podless.kind');
