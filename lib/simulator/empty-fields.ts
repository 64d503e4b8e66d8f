/** The API server reads a built-in kind into Go structs, and prints most of what is empty there as absent. */
import { isRecord, type JsonRecord } from '../core/json.ts';

/** Their keys are the user's. Any other `{}`, such as `emptyDir` or `podSelector`, has a meaning. */
const maps = new Set([
  ...['labels', 'annotations', 'matchLabels', 'nodeSelector', 'limits', 'requests'],
  ...['data', 'stringData', 'binaryData', 'parameters', 'volumeAttributes'],
]);

/** In these, false, 0 and '' mean absent. Others, such as `privileged` and `runAsUser`, keep them. */
const plainFields = new Set([
  ...['hostNetwork', 'hostPID', 'hostIPC', 'hostPort', 'tty', 'stdin', 'stdinOnce', 'readOnly', 'paused'],
  ...['initialDelaySeconds', 'minReadySeconds', 'image', 'imagePullPolicy', 'value', 'subPath', 'workingDir'],
  ...['serviceAccountName', 'priorityClassName', 'nodeName', 'host', 'clusterIP', 'loadBalancerIP', 'nodePort'],
]);

function isEmpty(key: string, value: unknown): boolean {
  if (Array.isArray(value)) return value.length === 0;
  if (isRecord(value)) return maps.has(key) && Object.keys(value).length === 0;
  return value === null || (!value && plainFields.has(key));
}

/** A key with no value is still a key of the map. */
function fillMap(map: JsonRecord): void {
  for (const key in map) map[key] ??= '';
}

/** Edits the value. Templates leave many of these, such as `limits: {}` and `tls: []`. */
export function dropEmptyFields(value: unknown): void {
  if (Array.isArray(value)) for (const item of value) dropEmptyFields(item);
  if (!isRecord(value)) return;
  for (const key in value) {
    const field = value[key];
    if (isEmpty(key, field)) delete value[key];
    else if (maps.has(key) && isRecord(field)) fillMap(field);
    else dropEmptyFields(field);
  }
}
