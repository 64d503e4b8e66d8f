import type { AdmissionHook } from '../hooks/admission.ts';
import { isBookkeeping } from './bookkeeping.ts';
import type { HookFinding } from './findings.ts';
import { isExempt, matchedVia } from './matching.ts';
import { type Review, runValidators } from './run-hooks.ts';
import { type TemplateReview, validateTemplates } from './validate-template.ts';

/** Runs the validators among `hooks` concurrently, and gives all their findings. `podMutators` default to those among them. */
export async function validateRequest(
  hooks: AdmissionHook[],
  review: Review & Partial<TemplateReview>,
): Promise<HookFinding[]> {
  const { request, environment, podMutators = hooks } = review;
  if (isExempt(request, environment.settings) || isBookkeeping(request, environment.settings.name)) return [];
  const direct: AdmissionHook[] = [];
  const ofTemplate: AdmissionHook[] = [];
  for (const hook of hooks) {
    const via = hook.type === 'validate' && matchedVia(hook, request);
    if (via) (via === 'template' ? ofTemplate : direct).push(hook);
  }
  if (ofTemplate.length === 0) return runValidators(direct, review);
  const mutators = podMutators.filter(({ type }) => type === 'mutate');
  return (
    await Promise.all([
      runValidators(direct, review),
      validateTemplates(ofTemplate, { ...review, podMutators: mutators }),
    ])
  ).flat();
}
