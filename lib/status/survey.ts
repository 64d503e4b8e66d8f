import pMap from 'p-map';
import { messageOf } from '../core/errors.ts';
import { isHealthyByExistence } from '../health/built-in/index.ts';
import { annotatedHealth } from '../health/index.ts';
import { environmentOf } from '../hooks/context.ts';
import type { HealthHook } from '../hooks/health.ts';
import { type HealthJudge, judgeHealth } from '../hooks/judge-health.ts';
import { objectPath, type Resource } from '../kube/discovery.ts';
import { hasCode, UnknownKindError } from '../kube/errors.ts';
import { type AnyObject, groupKind, type KubeObject } from '../kube/objects.ts';
import type { Run } from '../kube/run.ts';
import { Application } from './application.ts';
import { kindResolver } from './component-kinds.ts';
import { type Stamp, stampOf, withoutOwnBump } from './component-stamps.ts';
import type { StatusConfig } from './config.ts';
import { type Membership, membershipOf } from './membership.ts';
import type { Component, Node } from './model.ts';
import { missingRight } from './permissions.ts';
import { addPodEvidence, type Suspect, suspectOf } from './pod-evidence.ts';
import { concurrency, select } from './select.ts';
import { selectionIndex } from './selection-index.ts';

export interface SurveyOptions {
  config: StatusConfig;
  hooks: HealthHook[];
  /** It runs as the function, whose rights follow from the settings, and not as a person. */
  deployed: boolean;
}

interface Wish extends Membership {
  node: Node;
}

const optsOut = ({ metadata }: KubeObject): boolean => metadata.annotations?.['podless.dev/roll-up'] === 'false';

/** One reading of the cluster: the components of each Application, and their health. */
export class Survey {
  readonly nodes: Node[] = [];
  /** What each component carries of our annotations, when those are asked for. */
  readonly stamps = new Map<Component, Stamp>();
  /** Reads that failed for a reason that is no Application's fault. */
  readonly failures = new Set<string>();
  readonly #components: Component[] = [];
  readonly #suspects: Suspect[] = [];
  readonly #run: Run;
  readonly #options: SurveyOptions;
  readonly #judge: HealthJudge;

  constructor(run: Run, options: SurveyOptions) {
    this.#run = run;
    this.#options = options;
    this.#judge = judgeHealth(options.hooks, environmentOf(run), run.client.api.deadline);
  }

  async take(applications: Application[]): Promise<this> {
    const wishes = applications.flatMap((application) => this.#add(application) ?? []);
    const resolve = kindResolver(this.#run.client, this.#options.hooks);
    const byKind = new Map<Resource, Set<Wish>>();
    const entries = wishes.flatMap((wish) => wish.kinds.map((entry) => ({ wish, entry })));
    await Promise.all(
      entries.map(({ wish, entry }) =>
        resolve(entry).then(
          (resource) => byKind.set(resource, (byKind.get(resource) ?? new Set()).add(wish)),
          (error) => this.#fail(`could not look up the kind ${entry.kind}`, error, [wish]),
        ),
      ),
    );
    this.#nest(applications, [...(byKind.get(Application) ?? [])]);
    byKind.delete(Application);
    await pMap(byKind, ([resource, wanting]) => this.#gather(resource, [...wanting]), { concurrency });
    await addPodEvidence(this.#run.client, this.#suspects);
    for (const component of this.#components)
      Object.assign(component, this.#options.config.precedence.admit(component));
    return this;
  }

  #add(application: Application): Wish | undefined {
    const { config } = this.#options;
    const { name, namespace = '' } = application.metadata;
    const annotated = annotatedHealth(application);
    const pinned = annotated && config.precedence.admit(annotated);
    const node: Node = { name, namespace, leaves: [], children: [], faults: [], notes: [], pinned };
    this.nodes.push(node);
    try {
      return { ...membershipOf(application, config), node };
    } catch (error) {
      node.faults.push(messageOf(error));
      return undefined;
    }
  }

  #nest(applications: Application[], wishes: Wish[]): void {
    const matching = selectionIndex(wishes);
    for (const [index, application] of applications.entries()) {
      const child = this.nodes[index] as Node;
      if (optsOut(application)) continue;
      for (const { node } of matching(application.metadata)) if (node !== child) node.children.push(child);
    }
  }

  async #gather(resource: Resource, selections: Wish[]): Promise<void> {
    const { hooks, deployed } = this.#options;
    const hooked = hooks.some(({ kind }) => groupKind(kind) === groupKind(resource));
    // A Secret is healthy by existing, so leaving Secrets out hides no failure.
    if (deployed && groupKind(resource) === 'Secret' && !this.#run.settings.status.secrets && !hooked) {
      for (const { node } of selections) node.notes.push(`Secrets are not counted: ${missingRight(resource)}`);
      return;
    }
    await select(this.#run.client, {
      resource,
      selections,
      metadataOnly: isHealthyByExistence(resource) && !hooked,
      onMatch: async (object, matched) => {
        if (optsOut(object)) return;
        const component = await this.#componentOf(resource, object, hooked);
        for (const { node } of matched) node.leaves.push(component);
      },
      onFailure: (error, affected) =>
        deployed && hasCode(error, 403)
          ? this.#forbidden(resource, affected)
          : this.#fail(`could not list ${groupKind(resource)}`, error, affected),
    });
  }

  async #componentOf(resource: Resource, object: AnyObject, hooked: boolean): Promise<Component> {
    const { name, namespace } = object.metadata;
    const { status, reason } = await this.#judge(withoutOwnBump(object));
    const component = { resource, link: objectPath(resource, name, namespace), name, namespace, status, reason };
    this.#components.push(component);
    const suspect = !hooked && suspectOf(object, component);
    if (suspect) this.#suspects.push(suspect);
    const stamp = this.#run.settings.status.annotateComponents && stampOf(object);
    if (stamp) this.stamps.set(component, stamp);
    return component;
  }

  /** Not a failure of the run, or any Application could set off the function's alarm by naming a kind. */
  #forbidden(resource: Resource, affected: Wish[]): void {
    const text = `forbidden to list ${groupKind(resource)}: ${missingRight(resource)}`;
    for (const { node } of affected) node.faults.push(text);
  }

  #fail(what: string, error: unknown, affected: Wish[]): void {
    const isMisspelt = error instanceof UnknownKindError;
    const text = isMisspelt ? error.message : `${what}: ${messageOf(error)}`;
    if (!isMisspelt) this.failures.add(text);
    for (const { node } of affected) node.faults.push(text);
  }
}
