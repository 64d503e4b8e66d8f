import { podCreation } from '../admission/templates.ts';
import type { FunctionName } from '../core/names.ts';
import type { Settings } from '../core/settings/index.ts';
import { type Hook, hooksOfType, hooksRunBy, wakingHooks } from '../hooks/index.ts';
import { type AdmissionInfo, matchRulesOf, ruleMatches } from '../hooks/match-rules.ts';

export const checksTemplates = (hook: AdmissionInfo): boolean =>
  matchRulesOf(hook).some(({ via }) => via === 'template');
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

/** Whether this function exists only for hooks, has none, and can be left out without failing a call. */
export function isIdle(name: FunctionName, hooks: Hook[]): boolean {
  if (name === 'wake') return wakingHooks(hooks).length === 0;
  return (name === 'events' || name === 'audit') && hooksOfFunction(name, hooks).length === 0;
}

/** A hint for a serverless.yml without `wake`, where that function would make a difference. */
export function wakeHint(functions: readonly FunctionName[], hooks: Hook[], clusters: Settings[]): string[] {
  const [hook] = wakingHooks(hooks);
  if (!hook || functions.includes('wake') || clusters.every(({ events }) => events.listen)) return [];
  return [
    `${hook.name} sees a write only at the next scheduled run; for it to run at once, add a function to serverless.yml with ` +
      '"handler: podless/functions/wake" and the event "httpApi: POST /wake/{proxy+}", and run "podless install"',
  ];
}
