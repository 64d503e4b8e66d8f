import { compareText } from '../core/text.ts';
import { oneLine } from '../health/conditions.ts';
import { annotatedHealth, type Health, healthOf, isHealthy } from '../health/index.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { Pod } from '../kube/kinds.ts';
import { type AnyObject, groupOf } from '../kube/objects.ts';
import { requirementsOf } from '../kube/selectors.ts';
import type { Component } from './roll-up.ts';
import { listMatching, type Selection } from './select.ts';

/** A workload with too few ready Pods, and the selector of those Pods. */
export interface UnreadyWorkload extends Selection {
  component: Component;
}

export function asUnreadyWorkload(workload: AnyObject, component: Component): UnreadyWorkload | undefined {
  const { status } = component;
  const settled = isHealthy(status) || status === 'Suspended' || status === 'Pending';
  if (settled || groupOf(workload.apiVersion) !== 'apps' || annotatedHealth(workload)) return undefined;
  const requirements = requirementsOf(workload.spec?.selector ?? {});
  return requirements.length > 0 ? { component, requirements, namespaces: [component.namespace as string] } : undefined;
}

const worstFirst = (a: Health, b: Health): number =>
  Number(b.status === 'Problem') - Number(a.status === 'Problem') || compareText(a.reason, b.reason);

/** Adds a failing Pod to each workload's reason. A StatefulSet has no progress deadline, so only its Pods show it is stuck. */
export async function addPodFailures(client: KubeClient, workloads: UnreadyWorkload[]): Promise<void> {
  const worstPods = new Map<Component, Health>();
  await listMatching(client, {
    resource: Pod as Resource,
    selections: workloads,
    metadataOnly: false,
    onMatch(pod, matched) {
      const { status, reason } = healthOf(pod);
      if (status !== 'Problem' && !reason.startsWith('Unschedulable')) return;
      const found = { status, reason: `Pod ${pod.metadata.name}: ${reason}` };
      for (const { component } of matched) {
        if (worstFirst(found, worstPods.get(component) ?? found) <= 0) worstPods.set(component, found);
      }
    },
    // These workloads are already unhealthy, so a failed list loses only detail.
    onFailure() {},
  });
  for (const [component, { status, reason }] of worstPods) {
    if (status === 'Problem' && component.status === 'In Progress') component.status = status;
    component.reason = oneLine(`${component.reason}; ${reason}`, 400);
  }
}
