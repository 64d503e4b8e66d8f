import { podCreation } from '../admission/templates.ts';
import type { FunctionName } from '../core/names.ts';
import { type Hook, hooksOfType, hooksRunBy } from '../hooks/index.ts';
import { type AdmissionInfo, matchRulesOf, ruleMatches } from '../hooks/match-rules.ts';

const checksTemplates = (hook: AdmissionInfo): boolean => matchRulesOf(hook).some(({ via }) => via === 'template');
const mutatesPods = (hook: AdmissionInfo): boolean => matchRulesOf(hook).some((rule) => ruleMatches(rule, podCreation));

/**
 * The hooks that go into a function's bundle, in the order given. The functions that validate get only the mutators
 * that a Pod template passes through, so that they are granted nothing for the others.
 */
export function hooksOfFunction(name: FunctionName, hooks: Hook[]): Hook[] {
  const own: Hook[] = hooksRunBy(name, hooks);
  if (name === 'mutate') return own;
  const hasTemplates = hooksOfType(own, 'validate').some(checksTemplates);
  return own.filter((hook) => hook.type !== 'mutate' || (hasTemplates && mutatesPods(hook)));
}

/** Whether this is a scheduled function that exists only to run hooks, and has none. */
export const isIdle = (name: FunctionName, hooks: Hook[]): boolean =>
  (name === 'events' || name === 'audit') && hooksOfFunction(name, hooks).length === 0;
