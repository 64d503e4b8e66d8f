/** Deletion depends on the removal of finalizers and owner references, so only a rule about that may block one. */
import { cloneJson } from '../core/json.ts';
import type { AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { isAmong, returnedFindings } from './findings.ts';
import { rerunOf } from './old-pods.ts';

/** The validator, made to give only the denials that it would not give if the update changed nothing. */
export function aboutRemoval(hook: AdmissionHook, request: AdmissionRequest): AdmissionHook {
  return {
    ...hook,
    async run(context) {
      const denials = returnedFindings(await hook.run(context)).filter(({ verdict }) => verdict === 'deny');
      if (denials.length === 0) return;
      const unchanged = { ...request, object: cloneJson(request.object), oldObject: cloneJson(request.object) };
      const regardless = await rerunOf(hook, context)(unchanged);
      return denials.filter((denial) => !isAmong(regardless, denial));
    },
  };
}
