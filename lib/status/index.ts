import { messageOf } from '../core/errors.ts';
import { isHealthy, Precedence } from '../health/status.ts';
import type { HealthHook } from '../hooks/health.ts';
import { UnknownKindError } from '../kube/errors.ts';
import type { Outcome, Run } from '../kube/run.ts';
import { annotateComponents } from './annotate-components.ts';
import { type Application, idOf, listApplications, listApplicationsFrom } from './application.ts';
import { autoCreate, listLabelledWorkloads } from './auto-create.ts';
import { type Collect, collectComponents, collectWithPrefetch } from './collect.ts';
import { inScope, outOfScope, readConfig, type StatusConfig } from './config.ts';
import { type ApplicationHealth, rollUp } from './roll-up.ts';
import { storeStatuses, withdrawStatuses } from './store.ts';

interface StatusOptions {
  hooks: HealthHook[];
  /** `read` and `write` are the CLI's, with the user's permissions. `function` writes, with the function's RBAC rules. */
  mode: 'read' | 'write' | 'function';
  /** Limits `read` to one namespace. Writing needs all of them, to know which components have left. */
  namespace?: string;
}

interface StatusOutcome extends Outcome {
  /** Worst first. */
  applications: ApplicationHealth[];
  warnings: string[];
}

/** The share of the remaining time that lists may take, so that one which hangs leaves time to store the rest. */
const readingShare = 0.6;

const forReading = (run: Run): Run => ({
  ...run,
  client: run.client.with({ deadline: run.deadline.within(Math.ceil(run.deadline.remainingMs * readingShare)) }),
});

/** Lists the Applications in scope, by ID. Unless the run only reads, auto-created ones are brought up to date first. */
async function loadApplications(
  run: Run,
  { mode, namespace }: StatusOptions,
  loadingConfig: Promise<StatusConfig>,
): Promise<{ live: Map<string, Application>; others: Application[]; failures: string[] }> {
  const failures: string[] = [];
  const noteFailure = (error: unknown): undefined =>
    void failures.push(`could not list the workloads for auto-create: ${messageOf(error)}`);
  const [config, applications, workloads] = await Promise.all([
    loadingConfig,
    mode === 'read' && namespace ? listApplicationsFrom(run.client, namespace) : listApplications(run.client),
    mode === 'read' ? undefined : listLabelledWorkloads(forReading(run)).catch(noteFailure),
  ]);
  const isInScope = ({ metadata }: Pick<Application, 'metadata'>): boolean => inScope(config, metadata.namespace);
  const live = new Map(applications.filter(isInScope).map((application) => [idOf(application.metadata), application]));
  if (workloads) failures.push(...(await autoCreate(run, workloads.filter(isInScope), live)));
  return { live, others: applications.filter((application) => !isInScope(application)), failures };
}

/** One status run: list the Applications, collect their components, roll health up, and store what changed. */
export async function runStatus(run: Run, options: StatusOptions): Promise<StatusOutcome> {
  const { hooks, mode } = options;
  const deployed = mode === 'function';
  const loadingConfig = readConfig(run, mode === 'read');
  const loading = loadApplications(run, options, loadingConfig);
  const current = loading.then(({ live }) => [...live.values()]);

  const collect: Collect = async (reader, applications) =>
    collectComponents(forReading(reader), applications, { config: await loadingConfig, hooks, deployed });
  const collected = await (deployed ? collectWithPrefetch(run, current, collect) : collect(run, await current));
  const [config, { live, others, failures }] = await Promise.all([loadingConfig, loading]);

  const applications = rollUp(collected.nodes, config.precedence);

  const warnings = config.warnings;
  const readFailures = [...config.failures, ...failures, ...collected.failures];
  if (mode === 'read') return { applications, warnings, failures: readFailures };

  run.log.metrics(
    { name: 'Applications', value: applications.length },
    { name: 'UnhealthyApplications', value: applications.filter(({ status }) => !isHealthy(status)).length },
  );
  const stored = await storeStatuses(run, [...live.values()], applications, config.precedence.unknown);
  const withdrawn = await withdrawStatuses(run, others, outOfScope('its namespace'), config.precedence);
  // With the setting off the function has no permission to patch components, so only the CLI can remove annotations.
  const annotates = !deployed || run.settings.status.annotateComponents;
  const annotated = annotates
    ? await annotateComponents(run, collected.annotationTargets, collected.failures.size === 0).catch((error) => [
        `could not annotate components: ${messageOf(error)}`,
      ])
    : [];
  return { applications, warnings, failures: [...readFailures, ...stored, ...withdrawn, ...annotated] };
}

/** For an uninstall: sets every status that the project stored to unknown. Throws if one cannot be written. */
export async function withdrawAll(run: Run): Promise<void> {
  const applications = await listApplications(run.client).catch((error) => {
    if (error instanceof UnknownKindError) return [];
    throw error;
  });
  const { precedence, unknown } = run.settings.status;
  const [failure] = await withdrawStatuses(
    run,
    applications,
    'podless was uninstalled',
    new Precedence(precedence, unknown),
  );
  if (failure) throw new Error(failure);
}
