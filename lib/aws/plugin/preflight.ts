/** The checks that stop a deploy from breaking a cluster that works now. */
import { readRegistration } from '../../admission/registration/index.ts';
import { conversionBlockers, convertedCrdNames, crdsUsingConverter } from '../../conversion/registration.ts';
import { messageOf } from '../../core/errors.ts';
import { stackAnnotation, webhookFunctions } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import { readStateNamespace } from '../../kube/claim.ts';
import type { Run } from '../../kube/run.ts';
import { commandFor } from '../../operations/finding.ts';
import { missingPermissions } from '../../rbac/live.ts';
import { permissionsOf } from '../../rbac/permissions.ts';
import { openRun } from '../auth/user-client.ts';
import { type Deployed, servedNames } from './deployed.ts';
import type { Stack } from './stack.ts';
import { generationsAround, usesOnly } from './tokens.ts';

export const skipVariable = 'PODLESS_SKIP_CLUSTERS';

/** The clusters that a deploy does not check, and that a removal does not uninstall from. */
export const skippedClusters = (): string[] => process.env[skipVariable]?.split(/[\s,]+/) ?? [];

/** A dropped cluster would keep webhooks whose tokens are refused. Without its entry, it cannot be checked for them. */
export function refuseDroppedClusters({ clusters }: Stack, { served }: Deployed): void {
  const dropped = served
    .filter((name) => !servedNames(clusters).includes(name))
    .map((name) => name.split('/')[1] as string)
    .filter((name) => !skippedClusters().includes(name));
  if (dropped.length === 0) return;
  throw new Error(
    `the stack serves ${dropped.join(', ')} under a name that podless.yaml no longer has, and would lock it. Run ` +
      `"podless uninstall" there with the old podless.yaml, and then this with ${skipVariable}=${dropped.join(',')}`,
  );
}

export function refuseGenerationJump({ project }: Stack, { generation }: Deployed): void {
  if (generationsAround(generation).includes(project.deploy.tokenGeneration)) return;
  throw new Error(
    `podless.yaml: deploy.tokenGeneration: ${generation} is deployed, and a deploy may move it only by one, ` +
      'or the clusters would hold tokens that are refused',
  );
}

export interface PreflightResult {
  refusal?: string;
  warning?: string;
}

const listed = (lines: string[]): string => lines.map((line) => `\n  ${line}`).join('');

async function checkPermissions({ project, functions }: Stack, run: Run, isLive: boolean): Promise<PreflightResult> {
  const { client, settings } = run;
  const permissions = await permissionsOf(
    functions.map(({ name }) => name),
    { project, settings, client },
  );
  const missing = await missingPermissions(client, settings.name, permissions);
  if (missing.length === 0) return {};
  const message = `${settings.cluster.name}: run "${commandFor(run, 'install')}", as these permissions are missing:${listed(missing)}`;
  return isLive ? { refusal: message } : { warning: message };
}

/** A line for each function or converter that the cluster still needs and this deploy removes. */
async function removedButNeeded({ project, functions }: Stack, run: Run): Promise<string[]> {
  const [registered, crds, converted, blockers] = await Promise.all([
    readRegistration(run.client, run.settings.name),
    crdsUsingConverter(run),
    convertedCrdNames(run.client, project.hooks),
    conversionBlockers(run),
  ]);
  const called = { ...registered, convert: crds[0] };
  const dropped = webhookFunctions.filter((route) => called[route] && !functions.some(({ name }) => name === route));
  return [
    ...dropped.map((route) => `it still calls ${route}: deploy without its hooks first, and then without the function`),
    ...blockers.filter((blocker) => !converted.some((name) => blocker.startsWith(`${name} `))),
  ];
}

async function checkCluster(stack: Stack, run: Run, deployed?: Deployed): Promise<PreflightResult> {
  const { name } = run.settings.cluster;
  const namespace = await readStateNamespace(run.client, run.settings.name);
  if (!namespace) return { warning: `${name} is not served until you run "${commandFor(run, 'install')}"` };
  const owner = namespace.metadata.annotations?.[stackAnnotation];
  if (owner && owner !== deployed?.name)
    return { warning: `${name} is served by "${owner}", so this stack leaves it alone` };
  if (deployed && isRotation(stack, deployed)) {
    const accepted = generationsAround(stack.project.deploy.tokenGeneration);
    const kept = deployed.secrets.filter((_, index) =>
      accepted.includes(generationsAround(deployed.generation)[index] as number),
    );
    if (!(await usesOnly(run, kept))) {
      return { refusal: `${name} has not taken up the last token rotation yet: see "${commandFor(run, 'doctor')}"` };
    }
  }
  const broken = await removedButNeeded(stack, run);
  if (broken.length > 0) return { refusal: `${name} needs what this deploy would take away:${listed(broken)}` };
  return checkPermissions(stack, run, Boolean(owner));
}

const isRotation = ({ project }: Stack, { generation }: Deployed): boolean =>
  generation !== project.deploy.tokenGeneration;

/** An unreachable cluster is only a warning, except in a token rotation, which could make its webhooks fail. */
export async function preflight(stack: Stack, settings: Settings, deployed?: Deployed): Promise<PreflightResult> {
  const { name } = settings.cluster;
  try {
    return await checkCluster(stack, await openRun({ cluster: name }, settings), deployed);
  } catch (error) {
    const message = `${name} could not be checked: ${messageOf(error)}`;
    return deployed && isRotation(stack, deployed)
      ? { refusal: `${message}\n  To rotate tokens regardless, set ${skipVariable}=${name}` }
      : { warning: message };
  }
}
