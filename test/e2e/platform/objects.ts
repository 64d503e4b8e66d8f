import { join } from 'node:path';
import { root } from '../../support/project.ts';

export const platform = join(root, 'examples/platform');
export const apiVersion = 'nautes.resource.nautes.io/v1alpha1';

const object = (kind, namespace, name, spec) => ({ apiVersion, kind, metadata: { name, namespace }, spec });

export const cluster = (name, spec = {}) =>
  object('Cluster', 'default', name, {
    apiServer: 'https://cluster.example',
    clusterType: 'physical',
    usage: 'worker',
    workerType: 'deployment',
    componentsList: { deployment: { name: 'argocd', namespace: 'argocd' } },
    ...spec,
  });

export const environment = (product, name, clusterName) =>
  object('Environment', product, name, { product, envType: 'test', cluster: clusterName });

export const repo = (namespace, name, spec = {}) =>
  object('CodeRepo', namespace, name, { product: namespace, project: 'a', ...spec });

export const binding = (namespace, codeRepo, product, projects = undefined) =>
  object('CodeRepoBinding', namespace, `${codeRepo}-${product}`, { codeRepo, product, projects });

export const runtime = (
  product,
  codeRepo,
  { name = 'web', path = 'deploy', env = 'e', namespaces = ['n'], ...spec } = {},
) =>
  object('DeploymentRuntime', product, name, {
    product,
    projectsRef: ['a'],
    manifestSource: { codeRepo, targetRevision: 'main', path },
    destination: { environment: env, namespaces },
    ...spec,
  });
