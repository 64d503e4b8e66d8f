/**
 * A webhook or a policy among the manifests can refuse the very writes that would repair or remove it, and the Lease and
 * the inventory too. Webhooks are never called for their own configurations, so those can always be written first.
 */

import { Deadline } from '../core/deadline.ts';
import { messageOf } from '../core/errors.ts';
import { printJson } from '../core/json.ts';
import { type AnyObject, groupOf, type KubeObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { type Change, ChangeSet, isFailure, isWrite, qualifiedName } from './changes.ts';
import { Inventory } from './inventory.ts';
import { inTiers } from './order.ts';
import { idOf, type Manifest, objectsOf } from './plan.ts';
import { pruneEntries, staleEntries } from './prune.ts';
import { emptiedFile } from './prune-holds.ts';
import { type ApplyInput, type ApplyResult, applyRunOf } from './run.ts';
import { readTargets } from './targets.ts';
import { writeObject } from './write.ts';

const refusals =
  /(failed calling|admission) webhook "([^"]+)"|ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')?/g;

const isAdmissionRefusal = (message: string): boolean => message.search(refusals) >= 0;

const isAdmissionObject = ({ apiVersion }: { apiVersion: string }): boolean =>
  groupOf(apiVersion) === 'admissionregistration.k8s.io';

/** The Service of a webhook, the workloads that it selects, and what those name, such as a ConfigMap or a Secret. */
function backendOf({ name, namespace }: { name: string; namespace: string }, manifests: Manifest[]): Manifest[] {
  const neighbours = manifests.filter(({ object }) => (object.metadata.namespace ?? 'default') === namespace);
  const service = neighbours.find(({ object }) => object.kind === 'Service' && object.metadata.name === name);
  const selector = Object.entries(service?.object.spec?.selector ?? {});
  const isSelected = ({ spec }: AnyObject): boolean =>
    selector.length > 0 && selector.every(([key, value]) => spec?.template?.metadata?.labels?.[key] === value);
  const podSpecs = printJson(neighbours.flatMap(({ object }) => (isSelected(object) ? object.spec.template.spec : [])));
  const isNamed = ({ kind, metadata }: KubeObject): boolean =>
    ['ConfigMap', 'Secret', 'ServiceAccount'].includes(kind) && podSpecs.includes(`"${metadata.name}"`);
  return neighbours.filter((each) => each === service || isSelected(each.object) || isNamed(each.object));
}

/**
 * Applies or prunes the project's admission objects that `errors` name, and applies the backend of a webhook that does not
 * answer. It saves nothing and needs no Lease. The normal apply that follows records what it did.
 */
async function repair(base: Run, input: ApplyInput, errors: string[]): Promise<Change[]> {
  const inventory = await Inventory.load({ ...base, client: base.client.with({ dryRun: true }) });
  const changes = new ChangeSet(false);
  const run = applyRunOf(base, input, new ChangeSet(false));
  const matches = errors.flatMap((error) => [...error.matchAll(refusals)]);
  const names = new Set(matches.flatMap((match) => match.slice(2)));
  const dead = new Set(matches.flatMap(([, how, webhook]) => (how === 'failed calling' ? webhook : [])));
  const webhooksOf = (object: AnyObject): AnyObject[] => object.webhooks ?? [];
  const isNamed = (live: AnyObject): boolean =>
    live.webhooks ? webhooksOf(live).some(({ name }) => names.has(name)) : names.has(live.metadata.name);

  const entries = [...inventory.entries.values()].filter(isAdmissionObject);
  const live = await Promise.all(entries.map((entry) => run.client.get(entry, entry.metadata).catch(() => undefined)));
  const ids = new Set(live.flatMap((object) => (object && isNamed(object) ? idOf(object) : [])));

  const manifests = objectsOf(input.plan.items).filter(({ hook }) => !hook);
  const configurations = manifests.filter(({ object }) =>
    ids.has(idOf({ ...object, metadata: { name: object.metadata.name } })),
  );
  const backends = configurations
    .flatMap(({ object }) => webhooksOf(object))
    .flatMap(({ name, clientConfig }) =>
      dead.has(name) && clientConfig?.service ? backendOf(clientConfig.service, manifests) : [],
    );

  // A file that is empty by mistake, or manifests that are all gone, must not take a webhook away.
  const removed = staleEntries(run, inventory).filter(
    (entry) => ids.has(idOf(entry)) && !emptiedFile(entry, inventory, input.plan),
  );
  const mayPrune = run.settings.apply.prune && (manifests.length > 0 || run.confirmsPrune);
  if (mayPrune) await pruneEntries(run, inventory, changes, removed);
  for (const group of [configurations, [...new Set(backends)]]) {
    const targets = await readTargets(run, group, inventory, new Map());
    for (const target of inTiers(targets).flat()) {
      const result = target.result ?? (await writeObject(run, inventory, target));
      changes.add(target, { message: 'ahead of the rest, to repair admission', ...result }, target.manifest.place);
    }
  }
  const results = changes.sorted();
  for (const each of results.filter(isFailure)) run.log.warn(`cannot repair ${qualifiedName(each)}: ${each.message}`);
  return results.filter(isWrite);
}

// A changed webhook configuration or policy takes a moment to reach the API server's admission chain.
const admissionLagMs = 5000;
const admissionRetryMs = 500;
const maxAttempts = 20;

/** Repeats `attempt` after repairing the project's own webhooks and policies, if one of those refused its writes. */
export async function repairingAdmission(
  run: Run,
  input: ApplyInput,
  attempt: (isFirst: boolean) => Promise<ApplyResult>,
): Promise<ApplyResult> {
  const written: Change[] = [];
  let lag = new Deadline(0);
  for (let attempts = 1; ; attempts++) {
    const { changes, failures } = await attempt(attempts === 1).catch((error): ApplyResult => {
      if (!isAdmissionRefusal(messageOf(error))) throw error;
      return { changes: [], failures: [messageOf(error)] };
    });
    const refused = run.client.api.scope.dryRun || run.deadline.passed ? [] : failures.filter(isAdmissionRefusal);
    const repairs = refused.length > 0 ? await repair(run, input, refused) : [];
    if (repairs.length > 0 || changes.some((each) => isWrite(each) && isAdmissionObject(each)))
      lag = run.deadline.within(admissionLagMs);
    if (refused.length === 0 || lag.passed || attempts === maxAttempts) {
      const names = new Set([...written, ...repairs].map(qualifiedName));
      const rest = changes.filter((change) => change.action !== 'unchanged' || !names.has(qualifiedName(change)));
      return { changes: [...written, ...repairs, ...rest], failures };
    }
    written.push(...changes.filter(isWrite), ...repairs);
    await lag.sleep(admissionRetryMs);
  }
}

/** Runs a step that must come before an apply, such as taking the Lease, repairing the admission that refuses it. */
export async function afterRepairs<T>(run: Run, input: ApplyInput, step: () => Promise<T>): Promise<T> {
  let value: T | undefined;
  const { changes, failures } = await repairingAdmission(run, input, async () => {
    value = await step();
    return { changes: [], failures: [] };
  });
  for (const change of changes)
    run.log.warn(`${change.action} ${qualifiedName(change)} without the Lease, which admission refused`);
  if (failures.length > 0) throw new Error(failures.join('; '));
  return value as T;
}
