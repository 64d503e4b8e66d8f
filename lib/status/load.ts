/** The start of a status run: the settings, the inventory and the Applications. */
import { messageOf } from '../core/errors.ts';
import { stateNamespace } from '../core/names.ts';
import type { HealthHook } from '../hooks/health.ts';
import type { KubeClient } from '../kube/client.ts';
import { hasCode, UnknownKindError } from '../kube/errors.ts';
import type { Run } from '../kube/run.ts';
import { type Application, idOf, listApplications, listApplicationsFrom } from './application.ts';
import { autoCreate, desiredApplications, listLabelledWorkloads } from './auto-create.ts';
import { inScope, readConfig, type StatusConfig } from './config.ts';
import { type Applied, isManifests, manifestsApplication, withReconcileState } from './manifests.ts';

export interface StatusOptions {
  hooks: HealthHook[];
  /** `read` and `write` are the CLI's, with the user's permissions. `function` writes, with the function's RBAC rules. */
  mode: 'read' | 'write' | 'function';
  /** Limits `read` to one namespace. Writing needs all of them, to know which components have left. */
  namespace?: string;
  /** Reads the applier's inventory. Undefined means that no manifests are applied. */
  readApplied?(client: KubeClient, project: string): Promise<Applied | undefined>;
}

/** The share of the remaining time that lists may take, so that one which hangs leaves time to store the rest. */
const readingShare = 0.6;

export const forReading = (run: Run): Run => ({
  ...run,
  client: run.client.with({ deadline: run.deadline.within(Math.ceil(run.deadline.remainingMs * readingShare)) }),
});

/** The project's settings and inventory, which both the list of Applications and the collecting depend on. */
interface Inputs {
  config: StatusConfig;
  applied?: Applied;
  /** Why the inventory could not be read. */
  unread?: string;
}

export async function readInputs(run: Run, { mode, namespace, readApplied }: StatusOptions): Promise<Inputs> {
  const project = run.settings.name;
  const isWanted = mode !== 'read' || !namespace || namespace === stateNamespace(project);
  async function read({ client }: Run): Promise<Applied | undefined> {
    const applied = isWanted ? await readApplied?.(client, project) : undefined;
    return applied && withReconcileState(client, project, applied);
  }
  const [config, { applied, error }] = await Promise.all([
    readConfig(run, mode === 'read'),
    read(forReading(run)).then(
      (applied) => ({ applied, error: undefined }),
      (error) => ({ applied: undefined, error }),
    ),
  ]);
  if (!error) return { config, applied };
  const hint = mode === 'function' && hasCode(error, 403) ? '; run "podless install"' : '';
  const unread = `could not read what is applied: ${messageOf(error)}${hint}`;
  (hasCode(error, 403) ? config.warnings : config.failures).push(unread);
  return { config, unread };
}

/** Lists the Applications in scope, by ID. Unless the run only reads, auto-created ones are brought up to date first. */
export async function loadApplications(
  run: Run,
  { mode, namespace }: StatusOptions,
  reading: Promise<Inputs>,
): Promise<{ live: Map<string, Application>; others: Application[]; failures: string[] }> {
  const project = run.settings.name;
  const failures: string[] = [];
  const noteFailure = (error: unknown): undefined =>
    void failures.push(`could not list the workloads for auto-create: ${messageOf(error)}`);
  // What is applied can be shown without the CRD.
  async function unlessOnlyManifests(error: unknown): Promise<Application[]> {
    if (mode === 'read' && error instanceof UnknownKindError && (await reading).applied) return [];
    throw error;
  }
  const listing =
    mode === 'read' && namespace ? listApplicationsFrom(run.client, namespace) : listApplications(run.client);
  const [{ config, applied, unread }, applications, workloads] = await Promise.all([
    reading,
    listing.catch(unlessOnlyManifests),
    mode === 'read' ? undefined : listLabelledWorkloads(forReading(run)).catch(noteFailure),
  ]);
  const isInScope = ({ metadata }: Pick<Application, 'metadata'>): boolean =>
    inScope(config, metadata.namespace) || isManifests(project, metadata);
  const live = new Map(applications.filter(isInScope).map((application) => [idOf(application.metadata), application]));

  const stored = applications.find(({ metadata }) => isManifests(project, metadata));
  const manifests = unread ? stored : applied && manifestsApplication(project, applied);
  if (workloads) {
    const desired = desiredApplications(workloads.filter(isInScope), project);
    failures.push(...(await autoCreate(run, manifests ? [...desired, manifests] : desired, live)));
  } else if (mode === 'read' && manifests && !stored) {
    live.set(idOf(manifests.metadata), manifests);
  }
  return { live, others: applications.filter((application) => !isInScope(application)), failures };
}
