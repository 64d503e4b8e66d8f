import { podCreation } from '../admission/templates.ts';
import type { FunctionName } from '../core/names.ts';
import { type Hook, hooksOfType } from '../hooks/index.ts';
import { type AdmissionInfo, matchRulesOf, ruleMatches } from '../hooks/match-rules.ts';

/** A workload's template goes through the Pod mutators before a Pod validator sees it. */
function templateMutators(hooks: Hook[]): Hook[] {
  const seesTemplates = (hook: AdmissionInfo): boolean => matchRulesOf(hook).some(({ via }) => via === 'template');
  const mutatesPods = (hook: AdmissionInfo): boolean =>
    matchRulesOf(hook).some((reach) => ruleMatches(reach, podCreation));
  return hooksOfType(hooks, 'validate').some(seesTemplates) ? hooksOfType(hooks, 'mutate').filter(mutatesPods) : [];
}

/** The hooks whose code a function runs. Its bundle, its RBAC and its IAM rights all follow from these. */
export function hooksOfFunction(name: FunctionName, hooks: Hook[]): Hook[] {
  switch (name) {
    case 'mutate':
    case 'convert':
      return hooksOfType(hooks, name);
    case 'validate':
    case 'audit':
      return [...templateMutators(hooks), ...hooksOfType(hooks, 'validate')];
    case 'events':
      return hooksOfType(hooks, 'onStartup', 'schedule', 'watch');
    // reconcile's readiness waits judge health as status does.
    case 'reconcile':
    case 'status':
      return hooksOfType(hooks, 'health');
    case 'page':
      return [];
  }
}

/** A scheduled function that exists only to run hooks, and has none. */
export const isIdle = (name: FunctionName, hooks: Hook[]): boolean =>
  (name === 'events' || name === 'audit') && hooksOfFunction(name, hooks).length === 0;
