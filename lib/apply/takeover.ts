/** Server-side apply removes a field only when its last manager drops it, so we take over from earlier deploy tools. */
import { cloneJson, parseJson } from '../core/json.ts';
import { fieldManager } from '../core/names.ts';
import { ignoring } from '../kube/errors.ts';
import {
  type AnyObject,
  groupKind,
  type KubeObject,
  lastAppliedAnnotation,
  type ManagedFieldsEntry,
} from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import {
  type FieldSet,
  fieldsOf,
  members,
  ownEntry,
  removeField,
  splitFields,
  subsetAt,
  union,
} from './managed-fields.ts';
import { adoptedFrom } from './metadata.ts';
import type { Manifest } from './plan.ts';

/** What decides whose fields an object inherits. */
export type Successor = Pick<Manifest, 'rules'> & { object: KubeObject };

const anyOf = (...names: string[]): RegExp => new RegExp(`^(?:${names.join('|')})$`);

/** These run in the cluster, and are also the controllers of `gitOpsKinds`, whose finalizers and status they write. */
const gitOpsControllers = anyOf(
  'helm-controller',
  'kustomize-controller',
  'argocd-(application-)?controller',
  'kapp-controller',
  'fleetagent',
);
const gitOpsKinds = /\.(fluxcd\.io|k14s\.io|cattle\.io)$|^(Application|ApplicationSet|AppProject)\.argoproj\.io$/;

const deployTools = anyOf(
  'kubectl-client-side-apply',
  'kubectl-last-applied',
  'kluctl',
  '[Hh]elm(\\.exe)?',
  'Terraform',
  'HashiCorp',
  'terraform-provider-.*',
  'pulumi-(resource-)?kubernetes(-.*)?',
  'configsync\\.gke\\.io',
  'kapp',
  'tanka',
  'timoni',
);

const manualTools = anyOf(
  'kubectl(-.*)?',
  'kluctl-.*',
  'rancher',
  'k9s',
  'before-first-apply',
  'podless-[^/]*:replace',
);

/** The manager of podless's writes that are not applies. Its fields are taken over at once. */
export const replaceManager = (project: string): string => `${fieldManager(project)}:replace`;

function isDeployTool({ manager = '', operation }: ManagedFieldsEntry, desired: KubeObject): boolean {
  const predecessor = adoptedFrom(desired);
  if (predecessor && manager === fieldManager(predecessor)) return true;
  if (gitOpsControllers.test(manager)) return operation === 'Apply' || !gitOpsKinds.test(groupKind(desired));
  return deployTools.test(manager) || (manager === 'kubectl' && operation === 'Apply');
}

/** Whether the manifest outranks this manager. What a deploy tool or a person's command line changes is drift. */
export const isOutranked = (entry: ManagedFieldsEntry, desired: KubeObject): boolean =>
  manualTools.test(entry.manager ?? '') || isDeployTool(entry, desired);

/** The part of a managedFields entry that we take over, and the part that stays with its manager. */
interface Inheritance {
  entry: ManagedFieldsEntry;
  taken: FieldSet;
  left?: FieldSet;
}

const lastAppliedKeys = ['f:metadata', 'f:annotations', `f:${lastAppliedAnnotation}`];

/**
 * `before-first-apply` holds all that an object had, and `kubectl` is also the manager of `kubectl cordon`. Of such an
 * entry, only what the last-applied annotation lists was set by a deploy.
 */
function lastAppliedPart(live: KubeObject, entry: ManagedFieldsEntry): Inheritance[] {
  const text = live.metadata.annotations?.[lastAppliedAnnotation];
  if (!text || !subsetAt(fieldsOf(entry), lastAppliedKeys)) return [];
  try {
    const { inside, outside } = splitFields(fieldsOf(entry), parseJson(text));
    return [{ entry, taken: inside, left: outside }];
  } catch {
    return [];
  }
}

/** What a deploy or an edit set. What `kubectl create`, `label`, `patch`, `cordon` and the like added is left alone. */
export function inheritances(live: KubeObject, project: string, { object, rules = [] }: Successor): Inheritance[] {
  // Inheriting a field would hide the conflict that an `ignore` rule is meant to yield.
  const leavesEdits = rules.some(({ action }) => action === 'ignore');
  const isAdopted = leavesEdits && ownEntry(live, project);
  const isTakenWhole = (entry: ManagedFieldsEntry): boolean =>
    entry.manager === replaceManager(project) ||
    (entry.manager === 'kubectl-edit' && !leavesEdits) ||
    (isDeployTool(entry, object) && !isAdopted);
  const isTakenInPart = ({ manager }: ManagedFieldsEntry): boolean =>
    manager === 'before-first-apply' || (manager === 'kubectl' && !isAdopted);
  return (live.metadata.managedFields ?? [])
    .filter(({ manager, subresource }) => !subresource && manager !== fieldManager(project))
    .flatMap((entry) => {
      if (isTakenWhole(entry)) return { entry, taken: fieldsOf(entry) };
      return isTakenInPart(entry) ? lastAppliedPart(live, entry) : [];
    });
}

/** The managedFields that `live` has after a takeover, with our own entry first. */
export function entriesAfterTakeover(
  live: KubeObject,
  project: string,
  inherited: Inheritance[],
): ManagedFieldsEntry[] {
  const own = ownEntry(live, project);
  const others = (live.metadata.managedFields ?? []).flatMap((entry) => {
    const inheritance = inherited.find((each) => each.entry === entry);
    if (!inheritance) return entry === own ? [] : entry;
    return inheritance.left ? { ...entry, fieldsV1: inheritance.left } : [];
  });
  const fieldsV1 = inherited.map(({ taken }) => taken).reduce(union, fieldsOf(own));
  return [{ ...(own ?? inherited[0]?.entry), manager: fieldManager(project), operation: 'Apply', fieldsV1 }, ...others];
}

/** Merges the inherited fields into our own entry, so that the next apply removes what the manifest lacks. */
export async function takeOver<T extends KubeObject>(run: Run, live: T, successor: Successor): Promise<T> {
  const { client, settings } = run;
  const inherited = inheritances(live, settings.name, successor);
  if (inherited.length === 0 || client.api.scope.dryRun) return live;
  const patch: object[] = [
    { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion },
    { op: 'replace', path: '/metadata/managedFields', value: entriesAfterTakeover(live, settings.name, inherited) },
  ];
  if (live.metadata.annotations?.[lastAppliedAnnotation] !== undefined) {
    patch.push({ op: 'remove', path: `/metadata/annotations/${lastAppliedAnnotation.replace('/', '~1')}` });
  }
  return (await client.patch({ apiVersion: live.apiVersion, kind: live.kind }, live.metadata, patch)) as T;
}

/** A dry run stores no takeover, so what it would remove is worked out here. The server then fills in its defaults. */
export async function previewTakeover(run: Run, reply: AnyObject, inherited: Inheritance[]): Promise<AnyObject> {
  const [, ...others] = entriesAfterTakeover(reply, run.settings.name, inherited);
  const kept = others.map(fieldsOf).reduce(union, fieldsOf(ownEntry(reply, run.settings.name)));
  const object = cloneJson(reply);
  for (const keys of members(inherited.map(({ taken }) => taken).reduce(union)))
    if (!subsetAt(kept, keys)) removeField(object, keys);
  return (await run.client.replace(object).catch(ignoring(403, 409, 422))) ?? object;
}
