/** An exec, an eviction or a scale does not carry the object that it acts on. This reads that parent for the hook. */

import { cloneJson } from '../core/json.ts';
import { timeLimited } from '../core/time-limit.ts';
import type { AdmissionContext, AdmissionHook, AdmissionRequest } from '../hooks/admission.ts';
import { invocationOf } from '../hooks/context.ts';
import { subresourceOf } from '../hooks/match-rules.ts';
import type { AnyObject } from '../kube/objects.ts';
import { hasLabels, parentKindOf } from './matching.ts';

type Equivalent = Pick<AdmissionContext, 'operation' | 'object' | 'oldObject'>;

const parents = new WeakMap<AdmissionRequest, AnyObject>();

/** The parent that was read for a request, if a hook needed it. */
export const parentOf = (request: AdmissionRequest): AnyObject | undefined => parents.get(request);

export function parentNameOf(request: AdmissionRequest): string {
  const name = request.name || (request.object?.metadata?.name ?? '');
  // The name in a proxy's URL may be `name:port` or `scheme:name:port`.
  const parts = name.split(':');
  return request.subResource === 'proxy' ? (parts[parts.length === 3 ? 1 : 0] ?? '') : name;
}

/** The request for the parent itself that would have the same effect. */
function equivalentOf(request: AdmissionRequest, parent: AnyObject): Equivalent {
  const sent = request.object as AnyObject;
  const object = cloneJson(parent);
  if (subresourceOf(request) === 'eviction') return { operation: 'DELETE', object, oldObject: parent };
  if (subresourceOf(request) === 'scale') object.spec.replicas = sent.spec?.replicas ?? 0;
  else {
    object.spec.nodeName = sent.target?.name;
    // The API server copies a Binding's annotations to the Pod and, in newer versions, its labels.
    for (const field of ['annotations', 'labels'] as const) {
      if (sent.metadata[field]) object.metadata[field] = { ...object.metadata[field], ...sent.metadata[field] };
    }
  }
  return { operation: 'UPDATE', object, oldObject: parent };
}

/**
 * The hook, made to read the parent first if its `labels` or `alsoVia` need it for this request. A read that fails is a
 * failure of the hook, and so follows its failure policy.
 */
export function withParent(hook: AdmissionHook, request: AdmissionRequest): AdmissionHook {
  const kind = parentKindOf(hook, request);
  if (!kind) return hook;
  const showsParent = hook.options.alsoVia?.some((name) => name === subresourceOf(request));
  const target = { name: parentNameOf(request), namespace: request.namespace };

  async function run(context: AdmissionContext): Promise<Awaited<ReturnType<AdmissionHook['run']>>> {
    const { environment, deadline } = invocationOf(context);
    const parent = (await (await environment.backend({ deadline })).get(kind as never, target)) as
      | AnyObject
      | undefined;
    if (parent) parents.set(request, cloneJson(parent));
    // With no parent there is nothing to show, and the API server answers 404. Its labels are unknown, so they match.
    if (!parent && showsParent) return;
    const shown = parent && showsParent ? equivalentOf(request, parent) : undefined;
    if (parent && !hasLabels(hook, [parent, shown?.object])) return;
    return timeLimited(() => hook.run(Object.assign(context, shown)), deadline);
  }
  return { ...hook, run };
}
