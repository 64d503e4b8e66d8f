import pMap from 'p-map';
import { messageOf } from '../core/errors.ts';
import { jsonEqual } from '../core/json.ts';
import type { Settings } from '../core/settings/index.ts';
import { isHealthyByExistence } from '../health/built-in/index.ts';
import { annotatedHealth } from '../health/index.ts';
import { environmentOf } from '../hooks/context.ts';
import type { HealthHook } from '../hooks/health.ts';
import { healthChecker } from '../hooks/health-check.ts';
import { objectPath, type Resource } from '../kube/discovery.ts';
import { hasCode, UnknownKindError } from '../kube/errors.ts';
import { type AnyObject, groupKind, type KubeObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { type AnnotationTarget, annotationTargetOf, withoutOwnGeneration } from './annotate-components.ts';
import {
  Application,
  detailsAnnotation,
  flyoverAnnotation,
  translationAnnotation,
  valueAnnotation,
} from './application.ts';
import { inScope, outOfScope, type StatusConfig } from './config.ts';
import { readConsent } from './consent.ts';
import { type Applied, type AppliedMembership, appliedMembership, isManifests } from './manifests.ts';
import { kindResolver, type Membership, membershipOf } from './membership.ts';
import { permissionHint } from './permissions.ts';
import { addPodFailures, asUnreadyWorkload, type UnreadyWorkload } from './pod-failures.ts';
import type { ApplicationNode } from './roll-up.ts';
import { concurrency, listMatching, selectionIndex } from './select.ts';

interface CollectOptions {
  config: StatusConfig;
  hooks: HealthHook[];
  /** True in the function, whose RBAC rules follow from the settings; false in the CLI. */
  deployed: boolean;
  /** For the Application of the project's manifests. A string says why it is not known. */
  applied: Applied | string;
}

interface Collected {
  /** One for each Application, in the same order. */
  nodes: ApplicationNode[];
  /** Empty unless `annotateComponents` is on. */
  annotationTargets: AnnotationTarget[];
  /** Failed reads, except those that an Application's own spec caused. */
  failures: Set<string>;
}

/** An Application's membership rule, and the node that receives what it matches. */
interface Query extends Membership, Partial<Omit<AppliedMembership, keyof Membership>> {
  node: ApplicationNode;
}

const optsOut = ({ metadata }: KubeObject): boolean => metadata.annotations?.['podless.dev/roll-up'] === 'false';

/** Lists the components of each Application, and checks their health. */
export async function collectComponents(
  run: Run,
  applications: Application[],
  options: CollectOptions,
): Promise<Collected> {
  const { config, hooks, deployed, applied } = options;
  const result: Collected = { nodes: [], annotationTargets: [], failures: new Set() };
  const unreadyWorkloads: UnreadyWorkload[] = [];
  const checkHealth = healthChecker(hooks, environmentOf(run), run.client.api.deadline);

  const queries = applications.flatMap((application) => addNode(application) ?? []);
  const [byKind] = await Promise.all([
    groupByKind(queries),
    dropClosedNamespaces(queries.filter(({ accepts }) => !accepts)),
  ]);
  linkNested(applications, [...(byKind.get(Application) ?? [])]);
  byKind.delete(Application);
  await pMap(byKind, ([resource, ofKind]) => listKind(resource, [...ofKind]), { concurrency });
  await addPodFailures(run.client, unreadyWorkloads);
  for (const query of queries) query.addMissing?.([...byKind.keys()]);
  const healths = new Set(result.nodes.flatMap(({ leaves, own }) => (own ? [own, ...leaves] : leaves)));
  for (const health of healths) Object.assign(health, config.precedence.normalize(health));
  return result;

  function addNode(application: Application): Query | undefined {
    const { name, namespace = '' } = application.metadata;
    const annotated = annotatedHealth(application);
    const override = annotated && config.precedence.normalize(annotated);
    const node: ApplicationNode = { name, namespace, leaves: [], children: [], errors: [], notes: [], override };
    result.nodes.push(node);
    try {
      if (!isManifests(run.settings.name, application.metadata)) return { ...membershipOf(application), node };
      if (typeof applied === 'string') throw new Error(applied);
      return { ...appliedMembership(applied, node), node };
    } catch (error) {
      node.errors.push(messageOf(error));
      return undefined;
    }
  }

  /** Leaving a namespace out could hide a failure in it, so each one that is dropped is an error. */
  async function dropClosedNamespaces(queries: Query[]): Promise<void> {
    const requestsOf = ({ node, namespaces }: Query) => namespaces.map((owner) => ({ reader: node.namespace, owner }));
    const refusalOf = await readConsent(run, queries.flatMap(requestsOf), (failure) => result.failures.add(failure));
    for (const query of queries) {
      query.namespaces = requestsOf(query).flatMap((request) => {
        const { owner } = request;
        const error = inScope(config, owner) ? refusalOf(request) : outOfScope(`the namespace ${owner}`);
        if (error) query.node.errors.push(error);
        return error ? [] : owner;
      });
    }
  }

  async function groupByKind(queries: Query[]): Promise<Map<Resource, Set<Query>>> {
    const resolve = kindResolver(run.client, hooks);
    const byKind = new Map<Resource, Set<Query>>();
    const lookups = queries.flatMap((query) =>
      query.kinds.map((entry) =>
        resolve(entry).then(
          (resource) => byKind.set(resource, (byKind.get(resource) ?? new Set()).add(query)),
          (error) => fail(`could not look up the kind ${entry.kind}`, error, [query]),
        ),
      ),
    );
    await Promise.all(lookups);
    return byKind;
  }

  function linkNested(applications: Application[], queries: Query[]): void {
    const matching = selectionIndex(queries);
    for (const [index, application] of applications.entries()) {
      const child = result.nodes[index] as ApplicationNode;
      if (optsOut(application)) continue;
      for (const { node } of matching(application.metadata)) if (node !== child) node.children.push(child);
    }
  }

  async function listKind(resource: Resource, selections: Query[]): Promise<void> {
    const hasHook = hooks.some(({ kind }) => groupKind(kind) === groupKind(resource));
    // A Secret is healthy by existing, so leaving Secrets out hides no failure.
    if (deployed && groupKind(resource) === 'Secret' && !run.settings.status.secrets && !hasHook) {
      for (const { node } of selections) node.notes.push(`Secrets are not counted: ${permissionHint(resource)}`);
      return;
    }
    await listMatching(run.client, {
      resource,
      selections,
      metadataOnly: isHealthyByExistence(resource) && !hasHook,
      onMatch: (object, matched) => addComponent(resource, object, matched, hasHook),
      onFailure: (error, affected) => {
        const what = `list ${groupKind(resource)}`;
        if (!(deployed && hasCode(error, 403))) return fail(`could not ${what}`, error, affected);
        // A 403 does not fail the run, or any Application could set off the function's alarm by naming a kind.
        for (const { node } of affected) node.errors.push(`forbidden to ${what}: ${permissionHint(resource)}`);
      },
    });
  }

  async function addComponent(
    resource: Resource,
    object: AnyObject,
    matched: Query[],
    hasHook: boolean,
  ): Promise<void> {
    const queries = matched.filter(({ accepts }) => accepts?.(object) ?? true);
    if (queries.length === 0 || optsOut(object)) return;
    const { name, namespace } = object.metadata;
    const { status, reason } = await checkHealth(withoutOwnGeneration(object));
    const component = { resource, link: objectPath(resource, name, namespace), name, namespace, status, reason };
    for (const { node } of queries) node.leaves.push(component);
    const unready = !hasHook && asUnreadyWorkload(object, component);
    if (unready) unreadyWorkloads.push(unready);
    // Being applied is no reason to be annotated.
    const annotates = run.settings.status.annotateComponents && queries.some(({ accepts }) => !accepts);
    const target = annotates && annotationTargetOf(object, component);
    if (target) result.annotationTargets.push(target);
  }

  function fail(what: string, error: unknown, affected: Query[]): void {
    const isMisspelt = error instanceof UnknownKindError;
    const text = isMisspelt ? error.message : `${what}: ${messageOf(error)}`;
    if (!isMisspelt) result.failures.add(text);
    for (const { node } of affected) node.errors.push(text);
  }
}

export type Collect = (run: Run, applications: Application[]) => Promise<Collected>;

const previousApplications = new WeakMap<Settings, Application[]>();

const ownAnnotations = [valueAnnotation, flyoverAnnotation, translationAnnotation, detailsAnnotation];

/** The fields that collecting depends on. The generation is among them, so a spec that changed and changed back differs. */
function inputOf({ apiVersion, kind, metadata, spec }: Application): Application {
  const annotations = Object.entries(metadata.annotations ?? {}).filter(([key]) => !ownAnnotations.includes(key));
  const kept = { ...metadata, annotations: Object.fromEntries(annotations) };
  return { apiVersion, kind, spec, metadata: { ...kept, resourceVersion: undefined, managedFields: undefined } };
}

/**
 * Listing the Applications takes as long as all the rest. So a warm function collects the components of the previous
 * run's Applications meanwhile, and keeps the result only if `current` turns out to be the same.
 */
export async function collectWithPrefetch(
  run: Run,
  current: Promise<Application[]>,
  collect: Collect,
): Promise<Collected> {
  const previous = previousApplications.get(run.settings);
  const cancel = new AbortController();
  const client = run.client.with({ deadline: run.client.api.deadline.until(cancel.signal) });
  const prefetch = previous && collect({ ...run, client }, previous).catch(() => undefined);
  try {
    const inputs = (await current).map(inputOf);
    previousApplications.set(run.settings, inputs);
    const prefetched = jsonEqual(inputs, previous) && (await prefetch);
    if (prefetched) return prefetched;
  } finally {
    cancel.abort();
  }
  return collect(run, await current);
}
