import { cloneJson, jsonEqual } from '../core/json.ts';
import type { AdmissionRequest } from '../hooks/admission.ts';
import type { AnyObject } from '../kube/objects.ts';

type Template = { metadata?: object; spec?: object };

const templateOf = (workload: AnyObject | null | undefined): Template | undefined =>
  (workload?.spec?.jobTemplate ?? workload)?.spec?.template;

export const podCreation: AdmissionRequest = {
  uid: '',
  kind: { group: '', version: 'v1', kind: 'Pod' },
  resource: { group: '', version: 'v1', resource: 'pods' },
  namespace: 'default',
  operation: 'CREATE',
  userInfo: {},
};

/** The request that would create a Pod of a workload. Undefined if its template has not changed. */
export function podRequestOf(request: AdmissionRequest): AdmissionRequest | undefined {
  const template = templateOf(request.object);
  if (!template || jsonEqual(template, templateOf(request.oldObject))) return undefined;
  const { metadata, spec } = cloneJson(template);
  const name = request.object?.metadata.name ?? '';
  const { uid, namespace, userInfo } = request;
  return {
    ...podCreation,
    uid,
    name,
    namespace,
    userInfo,
    object: { apiVersion: 'v1', kind: 'Pod', metadata: { ...metadata, name, namespace }, spec },
    oldObject: null,
    // No Pod is being created, so hooks must have no side effects.
    dryRun: true,
  };
}
