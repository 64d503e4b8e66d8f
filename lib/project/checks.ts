import { type Exception, hasEnded } from '../admission/exceptions.ts';
import { checkConversions } from '../conversion/checks.ts';
import { InputError, messageOf } from '../core/errors.ts';
import { suggestion } from '../core/schema-check.ts';
import type { Settings } from '../core/settings/index.ts';
import { type ProjectSettings, settingsFileName } from '../core/settings/load.ts';
import { sortedUnique } from '../core/text.ts';
import { isWebhookRule } from '../hooks/admission.ts';
import { type Hook, hooksOfType } from '../hooks/index.ts';
import { refuseRecursion } from '../hooks/load/recursion.ts';
import { type AdmissionInfo, conditionsOf, exemptNamespaces, parentKindsOf } from '../hooks/match-rules.ts';
import { refuseSharedFinalizers } from '../hooks/schemas/events.ts';
import { sendsOtherKind } from '../hooks/subresources.ts';
import type { SourcedCrd } from '../kube/crd-files.ts';
import { groupKind } from '../kube/objects.ts';
import { RestMapper } from '../kube/rest-mapper.ts';

/** Why an exception could never apply. A raw rule, or a kind that only the cluster knows, may have either scope. */
function neverApplies({ hook, namespace, labels }: Exception, all: AdmissionInfo[]): string | undefined {
  const hooks = all.filter(({ name }) => name === hook);
  const kinds = hooks.flatMap(({ targets }) => targets.map((target) => (isWebhookRule(target) ? undefined : target)));
  if (!namespace && kinds.every((kind) => kind?.namespaced)) {
    return `namespace: is required, as ${hook} sees only namespaced objects`;
  }
  if (namespace && kinds.every((kind) => kind?.namespaced === false && groupKind(kind) !== 'Namespace')) {
    return `namespace: leave it out, and give a name or labels, as ${hook} sees only cluster-scoped objects`;
  }
  const seesNoLabels = (each: AdmissionInfo): boolean =>
    parentKindsOf(each).length === 0 &&
    Boolean(each.options.subresources?.every((name) => name !== '*' && sendsOtherKind(name)));
  return labels && hooks.every(seesNoLabels)
    ? `labels: ${hook} never sees the labels of its subresource's parent; narrow the hook by its own labels option`
    : undefined;
}

function checkAdmissionSettings({ admission }: Settings, hooks: AdmissionInfo[]): string[] {
  const names = hooks.map(({ name }) => name);
  const named = { modes: Object.keys(admission.modes), exceptions: admission.exceptions.map(({ hook }) => hook) };
  for (const [key, given] of Object.entries(named)) {
    const unknown = given.find((name) => !names.includes(name));
    if (unknown === undefined) continue;
    const fault = `no validator or mutator is named "${unknown}"${suggestion(unknown, names)}`;
    throw new InputError(`${settingsFileName}: admission.${key}: ${fault}`);
  }
  for (const [index, exception] of admission.exceptions.entries()) {
    const fault = neverApplies(exception, hooks);
    if (fault) throw new InputError(`${settingsFileName}: admission.exceptions.${index}.${fault}`);
  }
  return admission.exceptions
    .filter(hasEnded)
    .map(
      ({ hook, namespace, name, until }) =>
        `${settingsFileName}: the exception from ${hook} for ${namespace ?? name ?? 'its labels'} ended on ${until}`,
    );
}

const exemptNamespaceWarnings = (settings: Settings, hooks: AdmissionInfo[]): string[] =>
  hooks.flatMap(({ file, name, options }) =>
    (options.namespaces ?? [])
      .filter((namespace) => exemptNamespaces(settings).includes(namespace))
      .map((namespace) => `${file}: ${name} will not run in ${namespace}, which is exempt (admission.exempt)`),
  );

/** One expression that the API server refuses would keep every webhook from being registered. */
async function checkConditions(hook: AdmissionInfo): Promise<void> {
  const where = `${hook.file}: ${hook.name}: options.matchConditions`;
  const conditions = conditionsOf(hook);
  if (new Set(conditions.map(({ name }) => name)).size < conditions.length)
    throw new InputError(`${where}: two have one name`);
  for (const { name, expression } of conditions) {
    const { compileCondition } = await import('../admission/cel.ts');
    try {
      compileCondition(expression);
    } catch (error) {
      throw new InputError(`${where}: ${name} is not valid CEL: ${messageOf(error).split('\n')[0]}`);
    }
  }
}

/** A CRD has only the subresources that it turns on, and a hook for any other would never run. */
function checkSubresources({ file, name, targets, options }: AdmissionInfo, mapper: RestMapper): void {
  const versions = targets.map((target) => (isWebhookRule(target) ? undefined : mapper.crdVersion(target)));
  const absent = options.subresources?.find(
    (each) =>
      !['', '*'].includes(each) && versions.every((version) => version && !(each in (version.subresources ?? {}))),
  );
  if (absent)
    throw new InputError(`${file}: ${name}: options.subresources: the kind's CRD has no subresource ${absent}`);
}

/** The checks that span hooks, settings and CRDs. Faults throw; warnings are returned. */
export async function checkProject(
  project: ProjectSettings & { hooks: Hook[]; crds: SourcedCrd[] },
): Promise<string[]> {
  const admission = hooksOfType(project.hooks, 'validate', 'mutate');
  const mapper = RestMapper.of(project.crds);
  for (const hook of admission) {
    checkSubresources(hook, mapper);
    await checkConditions(hook);
  }
  refuseSharedFinalizers(hooksOfType(project.hooks, 'watch'));
  const warnings = [project.settings, ...project.clusters].flatMap((settings) => {
    refuseRecursion(project.hooks, settings);
    return [...checkAdmissionSettings(settings, admission), ...exemptNamespaceWarnings(settings, admission)];
  });
  return [...sortedUnique(warnings), ...checkConversions(hooksOfType(project.hooks, 'convert'), project.crds)];
}
