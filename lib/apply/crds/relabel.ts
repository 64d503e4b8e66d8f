import type { KubeObject } from '../../kube/objects.ts';

/**
 * While `managedFields` name a version that the CRD has lost, every apply to the object fails. This JSON Patch moves
 * such entries to `apiVersion`. It is empty when there are none.
 */
export function relabelling(
  { metadata }: KubeObject,
  isLost: (apiVersion: string) => boolean,
  apiVersion: string,
): object[] {
  return (metadata.managedFields ?? []).flatMap((entry, index) => {
    const path = `/metadata/managedFields/${index}/apiVersion`;
    if (!entry.apiVersion || !isLost(entry.apiVersion)) return [];
    return [
      { op: 'test', path, value: entry.apiVersion },
      { op: 'replace', path, value: apiVersion },
    ];
  });
}
