import { loadSettings, type ProjectSettings } from '../core/settings/load.ts';
import type { Hook } from '../hooks/index.ts';
import { definedCrds } from '../hooks/kinds/defined-crds.ts';
import { type FoundHook, findHooks, unexportedHooks } from '../hooks/load/find.ts';
import { evaluate, sourceModules } from '../hooks/load/modules.ts';
import { withKnownPlurals } from '../hooks/load/plurals.ts';
import { readCrds, refuseDuplicateCrds, type SourcedCrd } from '../kube/crd-files.ts';
import { RestMapper } from '../kube/rest-mapper.ts';
import { shellModules } from '../shell/config/index.ts';
import { checkProject } from './checks.ts';

export interface Project extends ProjectSettings {
  /** By binding type, in run order. */
  hooks: Hook[];
  /** The same hooks, with how to import each. */
  found: FoundHook[];
  crds: SourcedCrd[];
  /** What deserves a look, but does not fail the build. */
  warnings: string[];
}

/** A watch on one of the project's own kinds wakes `events`, unless it says otherwise. */
function withDefaultWake(hook: Hook, mapper: RestMapper): Hook {
  if (hook.type !== 'watch' || !mapper.crd(hook.kind)) return hook;
  return { ...hook, options: { ...hook.options, wake: hook.options.wake ?? true } };
}

/** Reads and checks a project's settings, hooks and CRDs. It runs the top-level code of the hook files. */
export async function loadProject(folder: string): Promise<Project> {
  const settings = loadSettings(folder);
  const { directory } = settings;
  const warnings: string[] = [];
  const written = readCrds(directory);
  const executables = await shellModules(settings, written, warnings);
  // An executable may be named x.js, and importing it would run it.
  const sources = sourceModules(directory).filter(({ file }) => !executables.some((shell) => shell.file === file));
  const modules = await evaluate(directory, [...sources, ...executables]);
  const exported = findHooks(modules);
  warnings.push(...unexportedHooks(modules));
  const exportedHooks = exported.map(({ hook }) => hook);
  const crds = [...written, ...definedCrds(modules, exportedHooks)];
  refuseDuplicateCrds(crds);
  const mapper = RestMapper.of(crds);
  const found = exported.map((entry) => ({
    ...entry,
    hook: withDefaultWake(withKnownPlurals(entry.hook, mapper), mapper),
  }));
  const project = { ...settings, found, hooks: found.map(({ hook }) => hook), crds, warnings };
  warnings.push(...(await checkProject(project)));
  return project;
}
