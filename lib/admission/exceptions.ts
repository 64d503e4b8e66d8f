/** Which requests an entry of `admission.exceptions` covers. */
import type { Settings } from '../core/settings/index.ts';
import type { AdmissionRequest } from '../hooks/admission.ts';
import { type AdmissionInfo, isNamespaceRequest, subresourceOf } from '../hooks/match-rules.ts';
import { sendsOtherKind } from '../hooks/subresources.ts';
import { groupKind, type ObjectMeta } from '../kube/objects.ts';
import { labelMatcher, toSelector } from '../kube/selectors.ts';
import { namespaceOf } from './matching.ts';
import { parentNameOf, parentOf } from './parent.ts';
import { templateHashLabels } from './templates.ts';

export type Exception = Settings['admission']['exceptions'][number];

export const hasEnded = ({ until }: Exception): boolean => until < new Date().toISOString().slice(0, 10);

/** A Deployment or a Rollout names a ReplicaSet `<workload>-<hash>`, and gives its Pods that hash as a label. */
function ownerOfReplicaSet(replicaSet: string, { labels }: ObjectMeta, kind: string): string | undefined {
  const hashLabel = templateHashLabels.get(kind);
  const hash = hashLabel && labels?.[hashLabel];
  return hash && replicaSet.endsWith(`-${hash}`) ? replicaSet.slice(0, -hash.length - 1) : undefined;
}

/**
 * The CronJob controller names a Job `<cronjob>-<minutes since 1970>`, as it has since 2021. A Job whose name ends in
 * any other number, such as a date, is not a CronJob's.
 */
function cronJobOf(job: string): string | undefined {
  const [, cronJob, minutes] = /^(.+)-(\d{8})$/.exec(job) ?? [];
  const scheduledAt = Number(minutes) * 60_000;
  const dayMs = 86_400_000;
  return scheduledAt > Date.UTC(2021, 0) && scheduledAt < Date.now() + dayMs ? cronJob : undefined;
}

/** The workloads that an object belongs to. Its own metadata tells, so that a review needs no read. */
function workloadsOf(metadata: ObjectMeta, { options }: AdmissionInfo): (string | undefined)[] {
  const owner = metadata.ownerReferences?.find(({ controller }) => controller);
  // A controller names its objects after itself, cut short if need be. Unlike a reference, a name cannot be edited.
  if (!owner || !(metadata.name || metadata.generateName)?.startsWith(owner.name.slice(0, 50))) return [];
  const customKinds = (options.workloads ?? []).map(groupKind);
  switch (groupKind(owner)) {
    case 'ReplicaSet.apps':
      return [
        owner.name,
        ...['Deployment.apps', ...customKinds].map((kind) => ownerOfReplicaSet(owner.name, metadata, kind)),
      ];
    case 'Job.batch':
      return [owner.name, cronJobOf(owner.name)];
    case 'Deployment.apps':
    case 'DaemonSet.apps':
    case 'StatefulSet.apps':
    case 'CronJob.batch':
    case 'ReplicationController':
      return [owner.name];
    default:
      return customKinds.includes(groupKind(owner)) ? [owner.name] : [];
  }
}

/** The metadata of the object that is acted on: after the request and, for an update, before it. */
function metadataOf(request: AdmissionRequest): ObjectMeta[] {
  // An Eviction or a Binding has whatever labels its sender gave it, and the options of an exec have no metadata.
  if (sendsOtherKind(subresourceOf(request))) {
    return [parentOf(request)?.metadata ?? { name: parentNameOf(request) }];
  }
  return [request.object, request.oldObject].flatMap((object) => object?.metadata ?? []);
}

function covers({ namespace, name, labels }: Exception, request: AdmissionRequest, hook: AdmissionInfo): boolean {
  const isClusterScoped = !request.namespace || isNamespaceRequest(request);
  if (namespace ? namespace !== namespaceOf(request) : !isClusterScoped) return false;
  const [now = { name: '' }, before = now] = metadataOf(request);
  // An update must not earn an exception by adding an owner reference.
  const isNamed = name === now.name || [now, before].every((metadata) => workloadsOf(metadata, hook).includes(name));
  // Labels that were not read are unknown, and must not pass for absent with a selector such as NotIn.
  const knowsLabels = !sendsOtherKind(subresourceOf(request)) || parentOf(request) !== undefined;
  return (!name || isNamed) && (!labels || (knowsLabels && labelMatcher(toSelector(labels))(now.labels)));
}

export const exceptionFor = (
  hook: AdmissionInfo,
  request: AdmissionRequest,
  settings: Settings,
): Exception | undefined =>
  settings.admission.exceptions.find(
    (exception) => exception.hook === hook.name && !hasEnded(exception) && covers(exception, request, hook),
  );
