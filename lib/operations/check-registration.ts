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
import { type CheckInput, commandFor, type Finding, ok, problem, warning } from './finding.ts';
import { registeredHooks } from './pause.ts';

interface ClientConfig {
  url?: string;
  caBundle?: string;
}

const deployFix = 'serverless deploy; if it is deployed, see the last run of reconcile';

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

async function checkRoute(
  { run, project }: CheckInput,
  route: AdmissionRoute,
  live?: Configuration,
): Promise<Finding[]> {
  const wanted = hooksOfType(project?.hooks ?? [], route).filter((hook) => modeOf(hook, run.settings) !== 'off');
  if (!live) return wanted.length > 0 ? [problem(`the ${route} webhooks are not registered`, deployFix)] : [];
  const failures = await probeFailures((live.webhooks ?? []).map(({ clientConfig }) => clientConfig));
  const fix = `${commandFor(run, 'pause --webhooks')} unblocks the cluster; then serverless logs -f ${route}`;
  const findings = failures.map((failure) => problem(failure, fix));
  const absent = wanted.map(({ name }) => name).filter((name) => !registeredHooks(live).includes(name));
  if (absent.length > 0) findings.push(warning(`not registered: ${absent.join(', ')}`, deployFix));
  return findings.length > 0 ? findings : [ok(`${route} is registered, and answers`)];
}

export async function checkWebhooks(input: CheckInput): Promise<Finding[]> {
  const live = await readRegistration(input.run.client, input.run.settings.name);
  return (await Promise.all(admissionRoutes.map((route) => checkRoute(input, route, live[route])))).flat();
}

// The API server fills the watch cache of each version with one call for each object, one after another, and starts
// again if that outlasts etcd's compaction interval.
const compactionMs = 5 * 60_000;
const assumedCallMs = 30;

/** Warns from half of the ceiling. It lists the storage version, which needs no conversion. */
export async function checkObjectCount(
  { client }: Run,
  { metadata, spec }: CustomResourceDefinition,
  ceiling = compactionMs / assumedCallMs,
): Promise<Finding[]> {
  const storage = spec.versions.find((version) => version.storage && version.served);
  if (!storage || !spec.versions.some((version) => version.served && version !== storage)) return [];
  const path = `/apis/${spec.group}/${storage.name}/${spec.names.plural}`;
  const page = await client.api.request<{ items: unknown[]; metadata: { remainingItemCount?: number } }>({
    method: 'GET',
    path,
    query: { limit: '1' },
  });
  const count = page.items.length + (page.metadata.remainingItemCount ?? 0);
  if (count < ceiling / 2) return [];
  const message =
    `${metadata.name} has ${count} objects. The API server must convert them one by one within five minutes ` +
    `to serve another version, which at ${assumedCallMs} ms a call allows ${ceiling}`;
  return [warning(message, `serve only ${storage.name}, or see the limits in docs/operating.md`)];
}

export async function checkConversion({ run, project }: CheckInput): Promise<Finding[]> {
  const [wanted, converted] = await Promise.all([
    convertedCrdNames(run.client, project?.hooks ?? []),
    crdsUsingConverter(run),
  ]);
  const withUrl = converted.filter(({ spec }) => spec.conversion?.webhook?.clientConfig?.url);
  const failures = await probeFailures(withUrl.map(({ spec }) => spec.conversion?.webhook?.clientConfig ?? {}));
  const findings = [
    ...failures.map((failure) => problem(failure, 'serverless logs -f convert, and deploy a version that worked')),
    ...wanted
      .filter((name) => !withUrl.some(({ metadata }) => metadata.name === name))
      .map((name) => problem(`the CRD ${name} is missing, or does not call the converter`, deployFix)),
  ];
  if (findings.length > 0 || withUrl.length === 0) return findings;
  const counts = await Promise.all(withUrl.map((crd) => checkObjectCount(run, crd)));
  return [ok('convert is registered, and answers'), ...counts.flat()];
}
