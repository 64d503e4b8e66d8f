import { type AdmissionContext, type AdmissionDefinition, deny, type Finding, warn } from '../../hooks/admission.ts';
import { invocationOf } from '../../hooks/context.ts';
import type { ConvertDefinition } from '../../hooks/conversion.ts';
import { hookError, PublicError } from '../../hooks/failure.ts';
import type { AnyObject } from '../../kube/objects.ts';
import { contextFor } from './contexts.ts';
import { hookRunOf } from './hook-run.ts';
import { patched, readAdmission, readConversion } from './output-files.ts';
import { HookFailure, type Runner } from './runner.ts';
import type { AdmissionBinding, ConversionBinding } from './script.ts';

function replaceFields(object: AnyObject, replacement: AnyObject): void {
  for (const key of Object.keys(object)) delete object[key];
  Object.assign(object, replacement);
}

async function admit(runner: Runner, binding: AdmissionBinding, context: AdmissionContext): Promise<Finding[]> {
  const { object, request } = context;
  const mutates = binding.definition.type === 'mutate';
  const hookRun = hookRunOf(runner.script, binding, context);
  const { allowed, message, warnings, edited } = await runner.run(hookRun, {
    context: () => contextFor(hookRun, { type: mutates ? 'Mutating' : 'Validating', review: { request } }),
    response: {
      variable: 'ADMISSION_RESPONSE_PATH',
      read(text) {
        const { patch, ...verdict } = readAdmission(text);
        return { ...verdict, edited: mutates && verdict.allowed && patch ? patched(object, patch) : undefined };
      },
    },
  });
  if (edited) replaceFields(object, edited);
  return [...(allowed ? [] : [deny(message || 'denied')]), ...(warnings ?? []).map(warn)];
}

export function admissionHook(runner: Runner, binding: AdmissionBinding): AdmissionDefinition {
  return {
    ...binding.definition,
    run: (context) =>
      admit(runner, binding, context).catch((error) => {
        if (!(error instanceof HookFailure)) throw error;
        // shell-operator denies when a hook fails, even under `failurePolicy: Ignore`.
        context.log.metrics({ name: 'HookFailures', value: 1 });
        const { hook, environment } = invocationOf(context);
        const { cause, errorId, publicText } = hookError(error, hook.name, context.request.uid);
        if (environment.showsErrors) return deny(`Hook failed: ${cause}`);
        context.log.error(`failed: ${cause}`, { errorId, uid: context.request.uid });
        return deny(`Hook failed: ${publicText}`);
      }),
  };
}

export function conversionHook(runner: Runner, binding: ConversionBinding): ConvertDefinition {
  const { fromVersion, toVersion } = binding;
  return {
    ...binding.definition,
    async up(objects, context) {
      const { uid, desiredAPIVersion } = context;
      const review = { request: { uid, desiredAPIVersion, objects } };
      const hookRun = hookRunOf(runner.script, binding, context);
      const { failedMessage, convertedObjects } = await runner.run(hookRun, {
        context: () => contextFor(hookRun, { type: 'Conversion', fromVersion, toVersion, review }),
        response: { variable: 'CONVERSION_RESPONSE_PATH', read: readConversion },
      });
      if (failedMessage) throw new PublicError(failedMessage);
      return convertedObjects ?? [];
    },
  };
}
