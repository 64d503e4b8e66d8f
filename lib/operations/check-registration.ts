import {
  type AdmissionRoute,
  admissionRoutes,
  type Configuration,
  probe,
  readRegistration,
} from '../admission/registration/index.ts';
import { convertedCrdNames, crdsUsingConverter } from '../conversion/registration.ts';
import { messageOf } from '../core/errors.ts';
import { hooksOfType } from '../hooks/index.ts';
import { modeOf } from '../hooks/match-rules.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import type { Run } from '../kube/run.ts';
import { type CheckInput, commandFor, type Finding, ok, problem, serverlessCommand, warning } from './finding.ts';
import { registeredHooks } from './pause.ts';

interface ClientConfig {
  url?: string;
  caBundle?: string;
}

const deployFix = (input: CheckInput): string =>
  `${serverlessCommand(input, 'deploy')}; if it is deployed, see the last run of reconcile`;

/** Probes each URL from this machine, and gives the first failure. One at a time, to spare Lambda's concurrency. */
async function probeFailures(configs: ClientConfig[]): Promise<string[]> {
  try {
    for (const [url, caBundle] of new Map(configs.map(({ url = '', caBundle }) => [url, caBundle])))
      await probe(url, caBundle);
    return [];
  } catch (error) {
    return [messageOf(error)];
  }
}

async function checkRoute(input: CheckInput, route: AdmissionRoute, live?: Configuration): Promise<Finding[]> {
  const { run, project } = input;
  const wanted = hooksOfType(project?.hooks ?? [], route).filter((hook) => modeOf(hook, run.settings) !== 'off');
  if (!live) return wanted.length > 0 ? [problem(`the ${route} webhooks are not registered`, deployFix(input))] : [];
  const failures = await probeFailures((live.webhooks ?? []).map(({ clientConfig }) => clientConfig));
  const logs = serverlessCommand(input, `logs -f ${route}`);
  const fix = `${commandFor(run, 'pause --webhooks')} unblocks the cluster; then ${logs}`;
  const findings = failures.map((failure) => problem(failure, fix));
  const absent = wanted.map(({ name }) => name).filter((name) => !registeredHooks(live).includes(name));
  if (absent.length > 0) findings.push(warning(`not registered: ${absent.join(', ')}`, deployFix(input)));
  return findings.length > 0 ? findings : [ok(`${route} is registered, and answers`)];
}

export async function checkWebhooks(input: CheckInput): Promise<Finding[]> {
  const live = await readRegistration(input.run.client, input.run.settings.name);
  return (await Promise.all(admissionRoutes.map((route) => checkRoute(input, route, live[route])))).flat();
}

// The API server fills the watch cache of each version with one call for each object, one after another, and starts
// again if that outlasts etcd's compaction interval.
// It is five minutes at the 38 ms a call that test/bench/watch-cache.bench.ts measured.
const ceiling = 8000;

/** Warns from half of the ceiling. It lists one object, in the storage version if it can, which needs no conversion. */
async function checkObjectCount({ client }: Run, { metadata, spec }: CustomResourceDefinition): Promise<Finding[]> {
  const storage = spec.versions.find((version) => version.storage);
  const converted = spec.versions.find((version) => version.served && !version.storage);
  if (!storage || !converted) return [];
  const path = `/apis/${spec.group}/${(storage.served ? storage : converted).name}/${spec.names.plural}`;
  const page = await client.api.request<{ items: unknown[]; metadata: { remainingItemCount?: number } }>({
    method: 'GET',
    path,
    query: { limit: '1' },
  });
  const count = page.items.length + (page.metadata.remainingItemCount ?? 0);
  if (count < ceiling / 2) return [];
  const message =
    `${metadata.name} has ${count} objects. The API server must convert them one by one within five minutes ` +
    `to serve ${converted.name}, which allows about ${ceiling}`;
  return [warning(message, `serve only ${storage.name}, or see the limits in docs/operating.md`)];
}

export async function checkConversion(input: CheckInput): Promise<Finding[]> {
  const { run, project } = input;
  const [wanted, converted] = await Promise.all([
    convertedCrdNames(run.client, project?.hooks ?? []),
    crdsUsingConverter(run),
  ]);
  const withUrl = converted.filter(({ spec }) => spec.conversion?.webhook?.clientConfig?.url);
  const failures = await probeFailures(withUrl.map(({ spec }) => spec.conversion?.webhook?.clientConfig ?? {}));
  const fix = `${serverlessCommand(input, 'logs -f convert')}, and deploy a version that worked`;
  const findings = [
    ...failures.map((failure) => problem(failure, fix)),
    ...wanted
      .filter((name) => !withUrl.some(({ metadata }) => metadata.name === name))
      .map((name) => problem(`the CRD ${name} is missing, or does not call the converter`, deployFix(input))),
  ];
  if (findings.length > 0 || withUrl.length === 0) return findings;
  const counts = await Promise.all(withUrl.map((crd) => checkObjectCount(run, crd)));
  return [ok('convert is registered, and answers'), ...counts.flat()];
}
