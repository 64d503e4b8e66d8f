import * as z from 'zod/mini';
import { stateNamespace } from '../../core/names.ts';
import type { Settings } from '../../core/settings/index.ts';
import { isHealthy } from '../../health/status.ts';
import type { KubeClient } from '../../kube/client.ts';
import { readLease } from '../../kube/lease.ts';
import { lastFailureAnnotation, lastSuccessAnnotation } from '../../kube/run.ts';
import {
  type Application,
  type ComponentStatus,
  detailsAnnotation,
  idOf,
  listApplications,
  valueAnnotation,
} from '../application.ts';
import { inScope, readConfig } from '../config.ts';
import { isManifests } from '../manifests.ts';
import type { ApplicationView, ClusterReport, ComponentView } from '../report.ts';
import { byRankAndName } from '../roll-up.ts';
import { rootsOf } from '../view.ts';

// The annotation is untrusted: anyone who can edit an Application can change it.
const detailsSchema = z.object({ format: z.literal(1), rank: z.number(), reasons: z.record(z.string(), z.string()) });

const lastRank = Number.MAX_SAFE_INTEGER;

function detailsOf({ metadata }: Application): { rank: number; reasons: Record<string, string> } {
  try {
    return detailsSchema.parse(JSON.parse(metadata.annotations?.[detailsAnnotation] ?? ''));
  } catch {
    return { rank: lastRank, reasons: {} };
  }
}

function componentView(stored: ComponentStatus, reasons: Record<string, string>): ComponentView {
  const { group = '', kind = '', name = '', link = '', status = 'Unknown' } = stored;
  const namespace = /\/namespaces\/([^/]+)\/[^/]+\//.exec(link)?.[1];
  const reason = Object.hasOwn(reasons, link) ? (reasons[link] as string) : '';
  return { group, kind, namespace, name, status, reason };
}

export function storedView(application: Application): ApplicationView & { rank: number } {
  const { metadata, status = {} } = application;
  const { rank, reasons } = detailsOf(application);
  const [ready, total] = (status.componentsReady ?? '').split('/').map(Number);
  const condition = status.conditions?.find(({ type }) => type === 'Ready');
  const { name, namespace = '' } = metadata;
  // An Application that was copied with its annotations has no status of its own yet.
  const value = condition && metadata.annotations?.[valueAnnotation];
  if (!value || Number(status.observedGeneration) < Number(metadata.generation)) {
    const reason = `the status function has not checked ${value ? 'its latest change' : 'it'} yet`;
    return { namespace, name, status: 'Unknown', reason, rank: lastRank, ready: 0, total: 0, components: [] };
  }
  const components = (status.components ?? []).map((component) => componentView(component, reasons));
  const reason = condition.message ?? '';
  return { namespace, name, status: value, reason, rank, ready: ready || 0, total: total || 0, components };
}

export async function readReport(client: KubeClient, settings: Settings): Promise<ClusterReport> {
  const [stored, config, reading] = await Promise.all([
    listApplications(client),
    readConfig({ client, settings }, true),
    readLease(client, { name: 'status', namespace: stateNamespace(settings.name) }),
  ]);
  const applications = stored
    .filter(({ metadata }) => inScope(config, metadata.namespace) || isManifests(settings.name, metadata))
    .map(storedView)
    .sort((a, b) => Number(isHealthy(a.status)) - Number(isHealthy(b.status)) || byRankAndName(a, b));
  const { lease, now = 0 } = reading ?? {};
  const { [lastSuccessAnnotation]: succeeded, [lastFailureAnnotation]: failure } = lease?.metadata.annotations ?? {};
  const ageSeconds = succeeded ? Math.max(0, Math.round((now - Date.parse(succeeded)) / 1000)) : undefined;
  return { applications, roots: rootsOf(applications).map(idOf), ageSeconds, failure };
}
