import { InputError } from '../../core/errors.ts';
import { jsonEqual } from '../../core/json.ts';
import type { Settings } from '../../core/settings/index.ts';
import { groupOf, pluralOf } from '../../kube/objects.ts';
import { type Access, isRule, listed } from '../access.ts';
import { type Hook, hooksOfType } from '../index.ts';
import { type AdmissionInfo, exemptNamespaces, matchRulesOf } from '../match-rules.ts';
import { accessIn, isShellHook } from '../shell-hook.ts';

/** Groups and resources, as both RBAC and webhook rules spell them. */
interface Resources {
  apiGroups: string[];
  resources: string[];
}

function resourcesOf(access: Access): Resources {
  if (isRule(access)) return access;
  const resource = pluralOf(access) + (access.subresource ? `/${access.subresource}` : '');
  return { apiGroups: [groupOf(access.apiVersion)], resources: [resource] };
}

const intersect = (a: string[], b: string[]): boolean => a.some((value) => value === '*' || listed(b, value));

function overlap(a: Resources, b: Resources): boolean {
  const parts = (path: string): string[][] => [[path.split('/')[0] ?? ''], [path.split('/')[1] ?? '']];
  const samePath = (x: string, y: string): boolean =>
    parts(x).every((part, index) => intersect(part, parts(y)[index] ?? []));
  return intersect(a.apiGroups, b.apiGroups) && a.resources.some((x) => b.resources.some((y) => samePath(x, y)));
}

export function isReviewedBy(write: Access, hook: AdmissionInfo, settings: Settings): boolean {
  const { namespace } = write;
  if (
    namespace &&
    (exemptNamespaces(settings).includes(namespace) || hook.options.namespaces?.includes(namespace) === false)
  ) {
    return false;
  }
  return matchRulesOf(hook).some(
    ({ via, rule }) => (via === 'request' || via === 'parent') && overlap(resourcesOf(write), rule),
  );
}

/** A hook's access without the `shell` settings, which cover all shell hooks and say nothing of any one. */
function ownAccess(hook: Hook, settings: Settings): { reads: Access[]; writes: Access[] } {
  const { reads = [], writes = [] } = accessIn(hook, settings);
  if (!isShellHook(hook)) return { reads, writes };
  return { reads: reads.filter((read) => !settings.shell.reads.some((shared) => jsonEqual(read, shared))), writes: [] };
}

/** The webhooks that the API server would call because of what `caller` does. */
function calledBy(caller: Hook, hooks: Hook[], settings: Settings): Hook[] {
  const { reads, writes } = ownAccess(caller, settings);
  const touched = [...reads, ...writes].map(resourcesOf).map(({ apiGroups, resources }) => ({
    apiGroups,
    resources: resources.map((path) => path.split('/')[0] ?? ''),
  }));
  return [
    ...hooksOfType(hooks, 'validate', 'mutate').filter((hook) =>
      writes.some((write) => isReviewedBy(write, hook, settings)),
    ),
    ...hooksOfType(hooks, 'convert').filter(({ from }) => touched.some((each) => overlap(each, resourcesOf(from)))),
  ];
}

/** A webhook that causes a call to itself, even through others, recurses until the API server gives up. */
export function refuseRecursion(hooks: Hook[], settings: Settings): void {
  const cleared = new Set<Hook>();
  function follow(hook: Hook, path: Hook[]): void {
    if (path.includes(hook)) {
      const chain = [...path.slice(path.indexOf(hook)), hook].map(({ name }) => name).join(' → ');
      const fix =
        hook.type === 'convert'
          ? 'a converter must not touch its own kind'
          : 'narrow its `writes`, or write from a watch hook';
      throw new InputError(`${hook.file}: ${hook.name} would call itself (${chain}): ${fix}`);
    }
    if (cleared.has(hook)) return;
    for (const next of calledBy(hook, hooks, settings)) follow(next, [...path, hook]);
    cleared.add(hook);
  }
  for (const hook of hooksOfType(hooks, 'validate', 'mutate', 'convert')) follow(hook, []);
}
