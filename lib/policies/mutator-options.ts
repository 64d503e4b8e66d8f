import type { AdmissionOptions } from '../index.ts';
import { policyOptionNames } from './options.ts';

/** The options of `mutate` that a mutator of the library passes on. */
export type MutatorOptions = Omit<AdmissionOptions, 'subresources'>;

export const mutatorOptionNames = (): string[] => [
  ...policyOptionNames.filter((name) => !['templates', 'workloads'].includes(name)),
  'reinvocationPolicy',
];
