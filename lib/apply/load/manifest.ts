/** Turns an object as it was written into one that is ready to send. */

import { digestJson } from '../../core/digest.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { isSecret } from '../../core/redact.ts';
import { checkedCrd } from '../../kube/crd-files.ts';
import { placeOf } from '../../kube/object-files.ts';
import { type AnyObject, describeObject, groupKind, lastAppliedAnnotation } from '../../kube/objects.ts';
import { withFields } from '../generated.ts';
import { foundationTier, tierOf } from '../order.ts';
import { isCrd, type Manifest } from '../plan.ts';
import { checkAnnotations, flag, hookOf } from './annotations.ts';
import { conflictRules, type DiffEntry, ignoredInDiff, type ResolutionEntry } from './field-rules.ts';
import type { Source } from './helm/generated.ts';

/** What an item of deployment.yaml gives each of its objects. */
export interface ItemDefaults {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  conflictResolution?: ResolutionEntry[];
  ignoreForDiff?: DiffEntry[];
  awaited?: boolean;
}

/** A key with no value means an empty string, as it does to kubectl. Errors quote no value, which may be a secret. */
function stringMap(map: unknown, path: string): Record<string, string> {
  if (map === undefined || map === null) return {};
  if (!isRecord(map)) throw new Error(`${path}: expected a map`);
  const wrong = Object.keys(map).find((key) => typeof (map[key] ?? '') !== 'string');
  if (wrong !== undefined) throw new Error(`${path}.${wrong}: expected text; quote it`);
  return Object.fromEntries(Object.entries(map).map(([key, value]) => [key, String(value ?? '')]));
}

const unlessEmpty = <T extends object>(map: T): T | undefined => (Object.keys(map).length > 0 ? map : undefined);

/** The server never removes a key that left `stringData`, since it stores it in `data`. */
function withDataOnly({ stringData, data, ...secret }: AnyObject): AnyObject {
  const encoded = Object.entries(stringMap(stringData, 'stringData')).map(([key, text]) => [
    key,
    Buffer.from(text).toString('base64'),
  ]);
  return { ...secret, data: unlessEmpty({ ...stringMap(data, 'data'), ...Object.fromEntries(encoded) }) };
}

function normalized(written: AnyObject, defaults: ItemDefaults): AnyObject {
  if (!written.metadata.name) throw new Error('needs a name, as generateName would make another object on every run');
  if (isRecord(written.sops)) throw new Error('has a sops key, but is not a whole file as SOPS wrote it');
  const { [lastAppliedAnnotation]: _copy, ...annotations } = stringMap(
    written.metadata.annotations,
    'metadata.annotations',
  );
  const metadata = {
    ...written.metadata,
    namespace: written.metadata.namespace || undefined,
    labels: unlessEmpty({ ...stringMap(written.metadata.labels, 'metadata.labels'), ...defaults.labels }),
    annotations: unlessEmpty({ ...annotations, ...defaults.annotations }),
  };
  const object: AnyObject = { ...written, metadata };
  // A controller fills these in, and would do so again after every apply.
  if (object.aggregationRule && groupKind(object) === 'ClusterRole.rbac.authorization.k8s.io') delete object.rules;
  return isSecret(object) ? withDataOnly(object) : object;
}

export function manifestOf(source: Source, defaults: ItemDefaults, warnings: string[]): Manifest {
  const place = placeOf(source);
  if (isCrd(source.object)) checkedCrd(source);
  const { kind, metadata } = source.object;
  const where = `${place}: ${metadata.name ? describeObject(source.object) : kind}`;
  try {
    const object = normalized(source.object, defaults);
    const { annotations = {} } = object.metadata;
    checkAnnotations(annotations);
    const isSet = (key: string): boolean => Boolean(flag(annotations, key));
    const rules = conflictRules(object, defaults.conflictResolution ?? [], isSet);
    // A hook is deleted before it runs again, and deleting a Namespace or a CRD would delete its contents too.
    const hook =
      tierOf(object) === foundationTier ? undefined : hookOf(annotations, (text) => warnings.push(`${where}: ${text}`));
    const awaited = hook
      ? (flag(annotations, 'kluctl.io/hook-wait') ?? true)
      : (flag(annotations, 'kluctl.io/wait-readiness') ?? defaults.awaited);
    const { generated } = source;
    // Generated values differ in every build, and that is no change.
    const stable = withFields(object, generated?.fields.map(({ path }) => path) ?? [], () => '');
    const digest = digestJson(rules ? [stable, rules] : stable);
    const ignored = ignoredInDiff(object, defaults.ignoreForDiff ?? [], isSet);
    return { object, place, digest, rules, hook, awaited, generated, ignoredInDiff: ignored };
  } catch (error) {
    throw new InputError(`${where}: ${messageOf(error)}`);
  }
}
