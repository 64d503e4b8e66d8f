import { messageOf } from '../core/errors.ts';
import { isHealthy, Precedence } from '../health/status.ts';
import { UnknownKindError } from '../kube/errors.ts';
import type { Outcome, Run } from '../kube/run.ts';
import { annotateComponents } from './annotate-components.ts';
import { listApplications } from './application.ts';
import { type Collect, collectComponents, collectWithPrefetch } from './collect.ts';
import { outOfScope } from './config.ts';
import { forReading, loadApplications, readInputs, type StatusOptions } from './load.ts';
import { type ApplicationHealth, rollUp } from './roll-up.ts';
import { storeStatuses, withdrawStatuses } from './store.ts';

interface StatusOutcome extends Outcome {
  /** Worst first. */
  applications: ApplicationHealth[];
  warnings: string[];
}

/** One status run: list the Applications, collect their components, roll health up, and store what changed. */
export async function runStatus(run: Run, options: StatusOptions): Promise<StatusOutcome> {
  const { hooks, mode } = options;
  const deployed = mode === 'function';
  const reading = readInputs(run, options);
  const loading = loadApplications(run, options, reading);
  const current = loading.then(({ live }) => [...live.values()]);

  const collect: Collect = async (reader, applications) => {
    const { config, applied, unread = 'no manifests are applied' } = await reading;
    return collectComponents(forReading(reader), applications, { config, hooks, deployed, applied: applied ?? unread });
  };
  const collected = await (deployed ? collectWithPrefetch(run, current, collect) : collect(run, await current));
  const [{ config }, { live, others, failures }] = await Promise.all([reading, loading]);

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
