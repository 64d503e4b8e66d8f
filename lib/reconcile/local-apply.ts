/** Applies the CRDs and manifests as `reconcile` does, but from the CLI. */
import { probe } from '../admission/registration/index.ts';
import { applyPlan } from '../apply/apply.ts';
import { withoutFields } from '../apply/load/field-rules.ts';
import { crdManifests, type ManifestSource } from '../apply/load/load.ts';
import { sopsPath } from '../apply/load/programs.ts';
import { objectsOf, type Plan } from '../apply/plan.ts';
import { afterRepairs } from '../apply/repair.ts';
import { resolvePlan } from '../apply/resolve.ts';
import type { ApplyInput, ApplyResult } from '../apply/run.ts';
import { crdsUsingConverter } from '../conversion/registration.ts';
import { messageOf } from '../core/errors.ts';
import { stateNamespace } from '../core/names.ts';
import { poll } from '../core/poll.ts';
import { type Hook, hooksOfType } from '../hooks/index.ts';
import { ensureStateNamespace } from '../kube/claim.ts';
import { acquireLease, type HeldLease } from '../kube/lease.ts';
import { readPause } from '../kube/pause.ts';
import type { Run } from '../kube/run.ts';
import { builtInCrds, convertedCrds } from './objects.ts';

export interface LocalOptions extends Pick<ApplyInput, 'onChange' | 'confirmPrune' | 'wait'> {
  dryRun?: boolean;
  ignorePause?: boolean;
}

// Longer than one run of the function plus the time that its Lease takes to expire.
const leaseWaitMs = 180_000;
const leasePollMs = 150;

/** The CLI does not know the converter's URL, so it probes the URLs that the live CRDs have. */
async function converterAnswers(run: Run): Promise<boolean> {
  const configs = (await crdsUsingConverter(run)).map(({ spec }) => spec.conversion?.webhook?.clientConfig);
  const bundles = new Map(configs.flatMap((config) => (config?.url ? [[config.url, config.caBundle]] : [])));
  try {
    await Promise.all([...bundles].map(([url, caBundle]) => probe(url, caBundle)));
    return true;
  } catch (error) {
    run.log.warn(messageOf(error));
    return false;
  }
}

/** This avoids `underLease`, whose record of a successful run would hide a dead function from `podless doctor`. */
async function takeLease({ client, settings, log, deadline }: Run): Promise<HeldLease> {
  const target = { name: 'reconcile', namespace: stateNamespace(settings.name) };
  await ensureStateNamespace(client, settings.name);
  const atOnce = await acquireLease(client, target);
  if (atOnce) return atOnce;
  log.info('waiting for another run to finish');
  const pace = { intervalMs: leasePollMs, immediate: false };
  const lease = await poll(deadline.within(leaseWaitMs), () => acquireLease(client, target), pace);
  if (lease) return lease;
  throw new Error(`another run still holds the Lease ${target.namespace}/${target.name}`);
}

/** kluctl's `ignoreForDiff` hides fields from a diff. They are applied all the same. */
function withoutIgnoredFields(result: ApplyResult, { items }: Plan): ApplyResult {
  const ignoring = objectsOf(items).filter(({ ignoredInDiff }) => ignoredInDiff);
  const byPlace = Map.groupBy(ignoring, ({ place }) => place);
  const changes = result.changes.map((change) => {
    const { place = '', kind, name, before, after } = change;
    const { ignoredInDiff } =
      byPlace.get(place)?.find(({ object }) => object.kind === kind && object.metadata.name === name) ?? {};
    if (!ignoredInDiff || !before || !after) return change;
    return { ...change, before: withoutFields(before, ignoredInDiff), after: withoutFields(after, ignoredInDiff) };
  });
  return { ...result, changes };
}

export async function applyLocally(
  run: Run,
  project: ManifestSource & { hooks: Hook[] },
  loaded: Plan,
  options: LocalOptions,
): Promise<ApplyResult> {
  const { dryRun, ignorePause, ...applyOptions } = options;
  const crdNames = convertedCrds(project.hooks);
  const [pause, answers] = await Promise.all([
    readPause(run.client, run.settings.name),
    crdNames.length === 0 || converterAnswers(run),
  ]);
  if ((pause.all || pause.apply) && !ignorePause) {
    if (!dryRun) throw new Error('applying is paused in this cluster: run "podless resume", or pass --ignore-pause');
    run.log.warn('applying is paused in this cluster');
  }
  const resolve = (): Promise<Plan> => resolvePlan(run, loaded, async () => ({ path: await sopsPath() }));
  const plan = await resolve();
  const crds = crdManifests(project);
  const input = {
    plan,
    crds,
    builtInCrds: builtInCrds(crds, plan, false),
    converter: { crdNames, answers },
    healthHooks: hooksOfType(project.hooks, 'health'),
    retry: true,
    ...applyOptions,
  };
  if (dryRun)
    return withoutIgnoredFields(await applyPlan({ ...run, client: run.client.with({ dryRun }) }, input), plan);
  const lease = await afterRepairs(run, input, () => takeLease(run));
  try {
    const client = run.client.with({ deadline: run.client.api.deadline.until(lease.lost) });
    // The run that held the Lease may have just created a Secret with generated values.
    return await applyPlan(
      { ...run, client, deadline: run.deadline.until(lease.lost) },
      { ...input, plan: await resolve() },
    );
  } finally {
    await lease.release();
  }
}
