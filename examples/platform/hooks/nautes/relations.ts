/** How the kinds refer to each other. */
import type { KubeObject } from 'podless';
import type { CodeRepo, CodeRepoBinding, DeploymentRuntime, Environment } from './kinds.ts';
import { refuse } from './refusal.ts';

/** A runtime's product is its namespace, unless the runtime was stored before these rules existed. */
export const productOf = ({ spec, metadata }: DeploymentRuntime): string | undefined =>
  spec?.product || metadata.namespace;

/** Clusters and repos are referred to by name alone, so a name must be unique across namespaces. */
export function onlyNamed<T extends KubeObject>(objects: T[], noun: string, name: string, prefix = ''): T {
  const found = objects.filter(({ metadata }) => metadata.name === name);
  if (found.length !== 1) refuse(`${prefix}returned ${found.length} results based on ${noun} name ${name}`);
  return found[0] as T;
}

/** Gives the name of the cluster that a runtime's Environment points to, if it has one. */
export function clusterFinder(environments: Environment[]): (runtime: DeploymentRuntime) => string | undefined {
  const clusters = new Map(
    environments.map(({ metadata, spec }) => [`${metadata.namespace}/${metadata.name}`, spec?.cluster ?? '']),
  );
  return (runtime) => clusters.get(`${productOf(runtime)}/${runtime.spec?.destination.environment}`);
}

/** The bindings that grant a product the repo. Only those in the repo's namespace count, or a tenant could grant itself. */
export const grantsOf = (repo: CodeRepo, product: string | undefined, bindings: CodeRepoBinding[]): CodeRepoBinding[] =>
  bindings.filter(
    ({ metadata, spec }) =>
      metadata.namespace === repo.metadata.namespace &&
      !metadata.deletionTimestamp &&
      spec?.codeRepo === repo.metadata.name &&
      spec.product === product,
  );
