import { expect, test } from 'vitest';
import { refuseUndeclared } from '../../lib/hooks/access.ts';
import { Deployment, Namespace, Secret } from '../../lib/kube/kinds.ts';

const web = { resource: Deployment, namespace: 'shop', name: 'web' };
const rule = { apiGroups: ['apps'], resources: ['deployments'], verbs: ['patch'] };

test.each([
  ['a read of a kind in `reads`', { reads: [Deployment] }, { verb: 'get' }],
  ['a read of a kind in `writes`', { writes: [Deployment] }, { verb: 'list', name: undefined }],
  ['another version of the kind', { reads: [{ ...Deployment, apiVersion: 'apps/v2' }] }, { verb: 'get' }],
  ['the status of a declared kind', { writes: [Deployment] }, { subresource: 'status' }],
  ['the declared object', { writes: [{ ...Deployment, namespace: 'shop', name: 'web' }] }, {}],
  ['a declared subresource', { writes: [{ ...Deployment, subresource: 'scale' }] }, { subresource: 'scale' }],
  ["a rule's verb", { writes: [rule] }, {}],
  ["a rule's wildcards", { writes: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }] }, { verb: 'delete' }],
  ['a subresource of any resource', { writes: [{ ...rule, resources: ['*/scale'] }] }, { subresource: 'scale' }],
])('allows %s', (_name, declared, call) => {
  expect(() => refuseUndeclared(declared, { verb: 'patch', ...web, ...call })).not.toThrow();
});

test.each([
  ['a hook that declares nothing', {}, { verb: 'get' }],
  ['a write of a kind in `reads`', { reads: [Deployment] }, {}],
  ['another kind', { writes: [Secret] }, {}],
  ['a kind of the same name in another group', { writes: [{ ...Deployment, apiVersion: 'example.com/v1' }] }, {}],
  ['another namespace', { writes: [{ ...Deployment, namespace: 'lab' }] }, {}],
  ['another name', { writes: [{ ...Deployment, name: 'db' }] }, {}],
  ['all namespaces for one', { reads: [{ ...Deployment, namespace: 'shop' }] }, { verb: 'list', namespace: undefined }],
  ['all names for one', { reads: [{ ...Deployment, name: 'web' }] }, { verb: 'list', name: undefined }],
  ['a cluster-scoped kind by namespace', { writes: [{ ...Namespace, namespace: 'shop' }] }, { resource: Namespace }],
  ['an undeclared subresource', { writes: [Deployment] }, { subresource: 'scale' }],
  ['the object for its subresource', { writes: [{ ...Deployment, subresource: 'scale' }] }, {}],
  ['a verb that the rule lacks', { writes: [rule] }, { verb: 'delete' }],
  ['a subresource that the rule lacks', { writes: [rule] }, { subresource: 'status' }],
  ['a name that the rule lacks', { writes: [{ ...rule, resourceNames: ['db'] }] }, {}],
])('refuses %s', (_name, declared, call) => {
  expect(() => refuseUndeclared(declared, { verb: 'patch', ...web, ...call })).toThrow('may not');
});
