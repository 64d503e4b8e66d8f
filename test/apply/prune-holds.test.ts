import { expect, test } from 'vitest';
import { idOf } from '../../lib/apply/plan.ts';
import { heldByUnfinished } from '../../lib/apply/prune-holds.ts';

test.each([
  ['admissionregistration.k8s.io/v1', 'ValidatingWebhookConfiguration', 'Service'],
  ['apiregistration.k8s.io/v1', 'APIService', 'Service'],
  ['rbac.authorization.k8s.io/v1', 'ClusterRoleBinding', 'ServiceAccount'],
])('a failed update of a %s %s holds back a %s in any namespace, and nothing else there', (apiVersion, kind, named) => {
  const live = { apiVersion, kind, metadata: { name: 'a', uid: '1' } };
  const inventory = { entries: new Map([[idOf(live), live]]), sources: new Map() };
  const held = heldByUnfinished([{ apiVersion, kind, name: 'a', action: 'failed' }], inventory);
  const stale = (staleKind) => ({ apiVersion: 'v1', kind: staleKind, metadata: { name: 'old', namespace: 'shop' } });
  expect(held(stale(named))).toMatchObject({ action: 'waiting' });
  expect(held(stale('ConfigMap'))).toBeUndefined();
});
