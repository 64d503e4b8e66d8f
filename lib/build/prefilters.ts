/** Compiles a project's prefilters for the webhooks that `reconcile` will register. */
import { PrefilterCompiler } from '../admission/prefilter/index.ts';
import { type Group, groupHooks } from '../admission/registration/groups.ts';
import { admissionRoutes } from '../admission/registration/index.ts';
import { hooksToCover, type Prefilters, prefilterKey } from '../admission/registration/prefilters.ts';
import { messageOf } from '../core/errors.ts';
import type { Settings } from '../core/settings/index.ts';
import { hooksOfType } from '../hooks/index.ts';
import { type AdmissionInfo, matchRulesOf } from '../hooks/match-rules.ts';
import type { Project } from '../project/load.ts';

type Report = ReturnType<PrefilterCompiler['report']>;

/** When the function is called for a hook. */
export interface HookCalls extends Omit<Report, 'mustEnd'> {
  /** Why its webhook has no condition, although the hook's own code would allow one. */
  withheld?: string;
}

export interface CompiledWebhook {
  group: Group;
  /** What `reconcile` finds the condition by. */
  key?: string;
  /** Undefined if the webhook is always called. */
  condition?: string;
  withheld?: string;
}

const byFrequency: Report['calls'][] = ['when-needed', 'some-paths', 'always'];

const worse = (own: HookCalls, other: Report): HookCalls =>
  byFrequency.indexOf(other.calls) > byFrequency.indexOf(own.calls)
    ? { ...own, calls: other.calls, reasons: [...own.reasons, ...other.reasons] }
    : own;

/** The compiler only saves calls, so when it fails, the function is always called and `warnings` says why. */
export class ProjectPrefilters {
  readonly warnings = new Set<string>();
  readonly #project: Project;
  #compiler: PrefilterCompiler | undefined;

  private constructor(project: Project) {
    this.#project = project;
  }

  static async load(project: Project): Promise<ProjectPrefilters> {
    const prefilters = new ProjectPrefilters(project);
    const hooks = hooksOfType(project.hooks, 'validate', 'mutate');
    if (hooks.length > 0)
      prefilters.#compiler = await PrefilterCompiler.load(project).catch((error) => prefilters.#warn(hooks, error));
    return prefilters;
  }

  /** The mutating webhooks and then the validating ones, as `reconcile` would register them in a cluster. */
  webhooks(settings: Settings, options?: { pretty?: boolean }): CompiledWebhook[] {
    return this.#groups(settings).map(({ group, covered }) => {
      if ('withheld' in covered) return { group, ...covered };
      try {
        return {
          group,
          key: prefilterKey(covered),
          condition: this.#compiler?.conditionFor(covered, settings, options),
        };
      } catch (error) {
        return { group, condition: this.#warn(group.hooks, error) };
      }
    });
  }

  conditions(settings: Settings): Prefilters {
    const entries = this.webhooks(settings).flatMap(({ key, condition }) =>
      key && condition ? [[key, condition]] : [],
    );
    return Object.fromEntries(entries);
  }

  /** By the name of each validator and mutator that is not off. */
  calls(settings: Settings): Map<string, HookCalls> {
    const calls = new Map<string, HookCalls>();
    for (const { group, covered } of this.#groups(settings)) {
      for (const hook of group.hooks) {
        const { mustEnd: _, ...report } = this.#report(hook, settings);
        const own: HookCalls = calls.get(hook.name) ?? report;
        const withheld = 'withheld' in covered ? covered.withheld : undefined;
        const isWithheld = withheld !== undefined && own.calls !== 'always';
        calls.set(hook.name, isWithheld ? { ...own, calls: 'always', withheld } : own);
      }
      // A mutating webhook is also called whenever a later one of ours is, so that it can be reinvoked.
      const later = 'withheld' in covered ? [] : covered.filter(({ hook }) => !group.hooks.includes(hook));
      const reports = later.map(({ hook }) => this.#report(hook, settings));
      for (const { name } of group.hooks) calls.set(name, reports.reduce(worse, calls.get(name) as HookCalls));
    }
    return calls;
  }

  /** Whether a hook needs no guard against endless loops in any of the clusters. */
  mustEnd(hook: AdmissionInfo, clusters: Settings[]): boolean {
    return clusters.length > 0 && clusters.every((settings) => this.#report(hook, settings).mustEnd);
  }

  #groups(settings: Settings): { group: Group; covered: ReturnType<typeof hooksToCover> }[] {
    return admissionRoutes.flatMap((route) => {
      const hooks = hooksOfType(this.#project.hooks, route).map((hook) => ({ hook, matchRules: matchRulesOf(hook) }));
      return groupHooks(hooks, settings).map((group, _, groups) => ({ group, covered: hooksToCover(group, groups) }));
    });
  }

  #report(hook: AdmissionInfo, settings: Settings): Report {
    try {
      if (this.#compiler) return this.#compiler.report(hook, settings);
    } catch (error) {
      this.#warn([hook], error);
    }
    return { calls: 'always', reasons: [], mustEnd: false };
  }

  #warn([first, ...others]: AdmissionInfo[], error: unknown): undefined {
    const hooks = `${first?.name}${others.length > 0 ? ` and ${others.length} more` : ''}`;
    this.warnings.add(
      `${first?.file}: the function is always called for ${hooks}, as compiling the prefilter failed: ${messageOf(error)}`,
    );
  }
}
