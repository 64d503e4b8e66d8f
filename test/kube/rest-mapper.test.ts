import { expect, test } from 'vitest';
import { RestMapper } from '../../lib/kube/rest-mapper.ts';
import { configMap, crd } from '../support/objects.ts';

const mice = crd('Mouse', { plural: 'mice', scope: 'Cluster', versions: ['v1alpha1', 'v1', 'v2beta1', 'v3'] });
mice.spec.names.shortNames = ['ms'];
mice.spec.versions[3].served = false;
const mapper = RestMapper.of([configMap('not-a-crd'), mice].map((object) => ({ object })));
const mouse = { apiVersion: 'example.com/v1', kind: 'Mouse' };
const unknown = { apiVersion: 'other.io/v1', kind: 'Mouse' };

test('a kind is completed from its CRD, and one of the same name in another group is left alone', () => {
  expect(mapper.complete(mouse)).toEqual({ ...mouse, plural: 'mice', namespaced: false });
  expect(mapper.complete(unknown)).toEqual(unknown);
  expect(mapper.resource(unknown)).toEqual({ ...unknown, plural: 'mouses', namespaced: true });
});

test.each([
  [{ kind: 'deploy' }, { apiVersion: 'apps/v1', kind: 'Deployment', plural: 'deployments', namespaced: true }],
  [{ kind: 'NODES' }, { apiVersion: 'v1', kind: 'Node', plural: 'nodes', namespaced: false }],
  [{ kind: 'ms' }, { ...mouse, plural: 'mice', namespaced: false }],
  [{ apiVersion: 'example.com/v2beta1', kind: 'mice' }, expect.objectContaining({ apiVersion: 'example.com/v2beta1' })],
  [{ apiVersion: 'serving.knative.dev/v1', kind: 'Service' }, undefined],
])('%j is found as kubectl would find it', (name, resource) => {
  expect(mapper.findByName(name)).toEqual(resource);
});
