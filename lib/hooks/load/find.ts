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
export function checkedHook(definition: unknown, exportName: string, file: string): Hook {
  const unnamed = definition as Hook;
  const name = unnamed.options?.name ?? (exportName === 'default' ? parse(file).name : exportName);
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

/** The hooks that the modules export: checked, by binding type, in run order. */
export function findHooks(modules: EvaluatedModule[]): FoundHook[] {
  const found = modules.flatMap(({ file, path, exports }) =>
    Object.entries(exports).flatMap(([exportName, value]) => {
      if (Array.isArray(value) && value.some(sequenceOf)) {
        throw new InputError(`${file}: ${exportName} is a list of hooks, which would never run; export each by itself`);
      }
      return sequenceOf(value) ? { hook: checkedHook(value, exportName, file), path, exportName } : [];
    }),
  );
  refuseDuplicates(found);
  return found.sort((a, b) => inRunOrder(a.hook, b.hook));
}

/** Warnings for hooks whose `export` was forgotten, which would otherwise silently never run. */
export function unexportedHooks(modules: EvaluatedModule[]): string[] {
  const exported = new Set(modules.flatMap(({ exports }) => Object.values(exports).map(sequenceOf)));
  return modules.flatMap(({ file, definitions }) =>
    definitions
      .filter((definition) => !exported.has(sequenceOf(definition)))
      .map(({ type }) => `${file}: a ${type} hook that it defines or imports is not exported, and so will never run`),
  );
}
