import { parse } from 'node:path';
import type * as z from 'zod';
import { InputError } from '../../core/errors.ts';
import { checked } from '../../core/schema-check.ts';
import { compareText } from '../../core/text.ts';
import { sequenceOf } from '../definition.ts';
import { type Hook, type HookType, hookTypes } from '../index.ts';
import { mutateSchema, validateSchema } from '../schemas/admission.ts';
import { convertSchema } from '../schemas/conversion.ts';
import { scheduleSchema, startupSchema, watchSchema } from '../schemas/events.ts';
import { healthSchema } from '../schemas/health.ts';
import type { EvaluatedModule } from './modules.ts';

/** A hook, and how a bundle imports it. */
export interface FoundHook {
  hook: Hook;
  path: string;
  exportName: string;
  /** The hook's key, if the export is a record of hooks. */
  member?: string;
}

const schemas: Record<HookType, z.ZodType> = {
  validate: validateSchema,
  mutate: mutateSchema,
  convert: convertSchema,
  onStartup: startupSchema,
  schedule: scheduleSchema,
  watch: watchSchema,
  health: healthSchema,
};

/** Names a definition, and checks it as the build does. */
export function checkedHook(definition: unknown, exportName: string, file: string, member?: string): Hook {
  const unnamed = definition as Hook;
  const exported = exportName === 'default' ? parse(file).name : exportName;
  const name = unnamed.options?.name ?? (member === undefined ? exported : `${exported}.${member}`);
  const hook = { ...unnamed, name, file };
  checked(schemas[hook.type], hook, `${file}: ${name}`);
  return hook;
}

const orderOf = ({ options }: Hook): number => ('order' in options ? options.order : undefined) ?? 0;

export const inRunOrder = (a: Hook, b: Hook): number =>
  hookTypes.indexOf(a.type) - hookTypes.indexOf(b.type) ||
  orderOf(a) - orderOf(b) ||
  compareText(a.file, b.file) ||
  (sequenceOf(a) ?? 0) - (sequenceOf(b) ?? 0);

function refuseDuplicates(found: FoundHook[]): void {
  const byName = new Map<string, Hook>();
  const byDefinition = new Map<number | undefined, Hook>();
  for (const { hook } of found) {
    const sameCode = byDefinition.get(sequenceOf(hook));
    if (sameCode) {
      throw new InputError(
        `${hook.file}: ${hook.name} is exported twice, also as ${sameCode.name} from ${sameCode.file}`,
      );
    }
    const sameName = byName.get(hook.name);
    if (sameName) throw new InputError(`${hook.file}: the hook name ${hook.name} is already used in ${sameName.file}`);
    byName.set(hook.name, hook);
    byDefinition.set(sequenceOf(hook), hook);
  }
}

/** The fields of a plain object. Getters are left alone, as an export need have nothing to do with hooks. */
function membersOf(value: unknown): [string, unknown][] {
  if (!value || Object.getPrototypeOf(value) !== Object.prototype) return [];
  return Object.entries(Object.getOwnPropertyDescriptors(value)).map(([key, { value: field }]) => [key, field]);
}

/** The definitions that a module exports, by themselves or in a record. One in `alone` counts only by itself. */
export function definitionsIn(
  exports: Record<string, unknown>,
  alone = new Set(Object.values(exports)),
): { definition: unknown; exportName: string; member?: string }[] {
  return Object.entries(exports).flatMap(([exportName, value]) => {
    if (sequenceOf(value)) return { definition: value, exportName };
    return membersOf(value)
      .filter(([, definition]) => sequenceOf(definition) && !alone.has(definition))
      .map(([member, definition]) => ({ definition, exportName, member }));
  });
}

/** The hooks that the modules export: checked, by binding type, in run order. */
export function findHooks(modules: EvaluatedModule[]): FoundHook[] {
  const alone = new Set(modules.flatMap(({ exports }) => Object.values(exports)));
  const found = modules.flatMap(({ file, path, exports }) => {
    const [list] = Object.entries(exports).find(([, value]) => Array.isArray(value) && value.some(sequenceOf)) ?? [];
    if (list)
      throw new InputError(`${file}: ${list} is a list of hooks, which would have no names; export a record of them`);
    return definitionsIn(exports, alone).map(({ definition, exportName, member }) => ({
      hook: checkedHook(definition, exportName, file, member),
      path,
      exportName,
      member,
    }));
  });
  refuseDuplicates(found);
  return found.sort((a, b) => inRunOrder(a.hook, b.hook));
}

/** Warnings for hooks whose `export` was forgotten, which would otherwise silently never run. */
export function unexportedHooks(modules: EvaluatedModule[]): string[] {
  const exported = new Set(
    modules.flatMap(({ exports }) => definitionsIn(exports).map(({ definition }) => sequenceOf(definition))),
  );
  return modules.flatMap(({ file, definitions }) =>
    definitions
      .filter((definition) => !exported.has(sequenceOf(definition)))
      .map(({ type }) => `${file}: a ${type} hook that it defines or imports is not exported, and so will never run`),
  );
}
