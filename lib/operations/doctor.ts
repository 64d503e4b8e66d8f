import { readConflicts } from '../apply/applied.ts';
import { messageOf } from '../core/errors.ts';
import { stackAnnotation, stateNamespace } from '../core/names.ts';
import { readStateNamespace } from '../kube/claim.ts';
import { describeObject } from '../kube/objects.ts';
import { readPause } from '../kube/pause.ts';
import type { Run } from '../kube/run.ts';
import { isIdle } from '../project/function-hooks.ts';
import { readService } from '../project/service-file.ts';
import { missingPermissions, readIdentities, surplusPermissions } from '../rbac/live.ts';
import { permissionsOf, permissionsToInstall } from '../rbac/permissions.ts';
import { checkOutage } from './check-outage.ts';
import { checkConversion, checkWebhooks } from './check-registration.ts';
import { checkRuns } from './check-runs.ts';
import { type CheckInput, commandFor, type Finding, ok, problem, serverlessCommand, warning } from './finding.ts';
import { describePause } from './pause.ts';

function signInFix(run: Run): string {
  const { eks, kubeconfigPrefix } = run.settings.cluster;
  if (eks) return 'check that its roles have access entries, and ';
  return kubeconfigPrefix ? `run ${commandFor(run, 'install')} --region REGION, or ` : '';
}

async function checkInstall(input: CheckInput): Promise<Finding[]> {
  const { run } = input;
  const { client, settings } = run;
  const namespace = await readStateNamespace(client, settings.name);
  const name = stateNamespace(settings.name);
  if (!namespace || namespace.metadata.deletionTimestamp) {
    return [problem(`the namespace ${name} is ${namespace ? 'being deleted' : 'missing'}`, commandFor(run, 'install'))];
  }
  const stack = namespace.metadata.annotations?.[stackAnnotation];
  const logs = serverlessCommand(input, 'logs -f reconcile');
  const fix = `${serverlessCommand(input, 'deploy')}; if it is deployed, ${signInFix(run)}see ${logs}`;
  return [stack ? ok(`served by ${stack}`) : problem('no stack has claimed the cluster', fix)];
}

async function checkPause({ run }: CheckInput): Promise<Finding[]> {
  const paused = describePause(await readPause(run.client, run.settings.name));
  return [paused ? warning(`paused: ${paused}`, commandFor(run, 'resume')) : ok('nothing is paused')];
}

const rulesShown = 10;

function listed(lines: string[]): string {
  const more = lines.length - rulesShown;
  return ['', ...lines.slice(0, rulesShown), ...(more > 0 ? [`and ${more} more`] : [])].join('\n');
}

async function checkPermissions({ run, project }: CheckInput): Promise<Finding[]> {
  if (!project) return [];
  const { client, settings } = run;
  const { functions } = readService(project.directory);
  const source = { project, settings, client };
  const running = functions.filter((name) => !isIdle(name, project.hooks));
  const missing = await missingPermissions(client, settings.name, await permissionsOf(running, source));
  const surplus = surplusPermissions(
    await permissionsToInstall(functions, source),
    await readIdentities(client, settings.name),
  );
  return [
    missing.length > 0
      ? problem(`functions lack permissions:${listed(missing)}`, commandFor(run, 'install'))
      : ok('each function has the permissions that it needs'),
    ...(surplus.length > 0
      ? [
          warning(
            `functions have permissions that they do not need:${listed(surplus)}`,
            commandFor(run, 'install --prune'),
          ),
        ]
      : []),
  ];
}

async function checkConflicts({ run }: CheckInput): Promise<Finding[]> {
  const conflicts = await readConflicts(run.client, run.settings.name);
  return conflicts.map((each) =>
    problem(`${describeObject(each.object)} differs from its manifest: ${each.problem}`, each.fix),
  );
}

const checks = {
  install: checkInstall,
  pause: checkPause,
  rights: checkPermissions,
  webhooks: checkWebhooks,
  outage: checkOutage,
  conversion: checkConversion,
  conflicts: checkConflicts,
  runs: checkRuns,
};

export interface CheckedFinding extends Finding {
  check: string;
}

/** Runs every check on one cluster. It changes nothing, and one check that fails stops no other. */
export async function runChecks({ run, project }: CheckInput): Promise<CheckedFinding[]> {
  // It is only for the hints here. `checkInstall` reports a failed read.
  const namespace = await readStateNamespace(run.client, run.settings.name).catch(() => undefined);
  const input = { run, project, stack: namespace?.metadata.annotations?.[stackAnnotation] };
  const results = Object.entries(checks).map(async ([check, findingsOf]) => {
    const findings = await findingsOf(input).catch((error) => [
      problem(`could not be checked: ${messageOf(error)}`, 'fix that, or run doctor as a cluster admin'),
    ]);
    return findings.map((finding) => ({ check, ...finding }));
  });
  return (await Promise.all(results)).flat();
}
