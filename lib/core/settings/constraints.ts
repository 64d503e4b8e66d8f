/** Constraints on settings that functions check too. They stand apart from the schemas, to keep zod out of bundles. */

/** Kinds that hold data. They are pruned only if `apply.pruneAlso` lists them. */
export const dataKinds = [
  'Namespace',
  'CustomResourceDefinition',
  'PersistentVolumeClaim',
  'PersistentVolume',
] as const;

/** What is wrong with a precedence list and its unknown value, if anything. */
export function precedenceFault(precedence: unknown, unknown = 'Unknown'): string | undefined {
  if (unknown === 'Normal' || unknown === 'Completed')
    return `the unknown value cannot be ${unknown}, which is healthy`;
  if (precedence === undefined) return undefined;
  const isName = (value: unknown): boolean => typeof value === 'string' && /^\S(.{0,61}\S)?$/.test(value);
  if (!Array.isArray(precedence) || !precedence.every(isName)) return 'the precedence must be a list of short names';
  const repeated = precedence.find((value, index) => precedence.indexOf(value) !== index);
  if (repeated) return `"${repeated}" stands twice in the precedence`;
  return precedence.includes(unknown) ? undefined : `the precedence lacks the unknown value, "${unknown}"`;
}
