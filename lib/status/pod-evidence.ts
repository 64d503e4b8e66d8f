import { compareText } from '../core/text.ts';
import { annotatedHealth, type Health, healthOf, isHealthy } from '../health/index.ts';
import { oneLine } from '../health/status.ts';
import type { KubeClient } from '../kube/client.ts';
import type { Resource } from '../kube/discovery.ts';
import { Pod } from '../kube/kinds.ts';
import { type AnyObject, groupOf } from '../kube/objects.ts';
import { requirementsOf } from '../kube/selectors.ts';
import type { Component } from './model.ts';
import { select } from './select.ts';
import type { Selection } from './selection-index.ts';

/** A workload that is short of Pods, and does not say why. */
export interface Suspect extends Selection {
  component: Component;
}

export function suspectOf(workload: AnyObject, component: Component): Suspect | undefined {
  const { status } = component;
  const settled = isHealthy(status) || status === 'Suspended' || status === 'Pending';
  if (settled || groupOf(workload.apiVersion) !== 'apps' || annotatedHealth(workload)) return undefined;
  const requirements = requirementsOf(workload.spec?.selector ?? {});
  return requirements.length > 0 ? { component, requirements, namespaces: [component.namespace as string] } : undefined;
}

const telling = (a: Health, b: Health): number =>
  Number(b.status === 'Problem') - Number(a.status === 'Problem') || compareText(a.reason, b.reason);

/** A StatefulSet has no deadline, so only its Pods can show that it is not getting anywhere. */
export async function addPodEvidence(client: KubeClient, suspects: Suspect[]): Promise<void> {
  const evidence = new Map<Component, Health>();
  await select(client, {
    resource: Pod as Resource,
    selections: suspects,
    metadataOnly: false,
    onMatch(pod, matched) {
      const { status, reason } = healthOf(pod);
      if (status !== 'Problem' && !reason.startsWith('Unschedulable')) return;
      const found = { status, reason: `Pod ${pod.metadata.name}: ${reason}` };
      for (const { component } of matched) {
        if (telling(found, evidence.get(component) ?? found) <= 0) evidence.set(component, found);
      }
    },
    // They are not healthy with or without their Pods' word.
    onFailure() {},
  });
  for (const [component, { status, reason }] of evidence) {
    if (status === 'Problem' && component.status === 'In Progress') component.status = status;
    component.reason = oneLine(`${component.reason}; ${reason}`, 400);
  }
}
