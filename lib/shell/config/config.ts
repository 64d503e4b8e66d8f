/** What an executable prints for `--config`: version 1 of shell-operator's hook configuration. */
import * as z from 'zod';
import { durationMs } from '../../core/duration.ts';
import { InputError, messageOf } from '../../core/errors.ts';
import { isRecord } from '../../core/json.ts';
import { checked } from '../../core/schema-check.ts';
import { parseYaml } from '../../core/yaml/index.ts';
import { timingOf } from './crontab.ts';

const text = z.string().min(1);
const listOf = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> => z.array(item).min(1, 'may not be empty');

/** A string that `read` parses. What `read` throws becomes the issue's message. */
const parsed = <T>(read: (given: string) => T): z.ZodType<T, string> =>
  z.string().transform((given, context) => {
    try {
      return read(given);
    } catch (error) {
      context.addIssue(messageOf(error));
      return z.NEVER;
    }
  });

const intervalMs = (given: string): number => (/^0[a-z]*$/.test(given) ? 0 : durationMs(given));

const labelSelector = z.strictObject({
  matchLabels: z.record(z.string(), z.string('expected text; quote it')).optional(),
  matchExpressions: z
    .array(
      z
        .strictObject({
          key: text,
          operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
          values: z.array(z.string('expected text; quote it')).optional(),
        })
        .refine(
          ({ operator, values = [] }) => operator.endsWith('In') === values.length > 0,
          'In and NotIn need values, and the other operators take none',
        ),
    )
    .optional(),
});

const nameSelector = z.strictObject({ matchNames: z.array(text) });

const fieldSelector = z.strictObject({
  matchExpressions: z.array(
    z.strictObject({ field: text, operator: z.enum(['=', '==', 'Equals', '!=', 'NotEquals']), value: z.string() }),
  ),
});

const changes = z.array(z.enum(['Added', 'Modified', 'Deleted'])).optional();
const optionalText = z
  .string()
  .transform((given) => given || undefined)
  .optional();
const snapshots = { group: optionalText, includeSnapshotsFrom: listOf(text).optional() };
const queued = { ...snapshots, name: optionalText, queue: optionalText, allowFailure: z.boolean().optional() };

const kubernetes = z
  .strictObject({
    ...queued,
    apiVersion: optionalText,
    kind: z.string().regex(/^[a-z][a-z\d-]*$/i, 'expected a kind, a plural or a short name'),
    executeHookOnEvent: changes,
    watchEvent: changes,
    executeHookOnSynchronization: z.boolean().default(true),
    keepFullObjectsInMemory: z.boolean().default(true),
    nameSelector: nameSelector.optional(),
    labelSelector: labelSelector.optional(),
    fieldSelector: fieldSelector.optional(),
    namespace: z
      .strictObject({ nameSelector: nameSelector.optional(), labelSelector: labelSelector.optional() })
      .optional(),
    jqFilter: optionalText,
    waitForSynchronization: z.boolean().optional(),
    resynchronizationPeriod: z.string().optional(),
  })
  .refine(
    (binding) =>
      !binding.nameSelector?.matchNames.length ||
      !binding.fieldSelector?.matchExpressions.some(({ field }) => field === 'metadata.name'),
    'takes nameSelector or a fieldSelector on metadata.name, not both',
  );

const admission = z.strictObject({
  ...snapshots,
  name: z
    .string()
    .regex(
      /^[a-z\d][a-z\d-]*(\.[a-z\d][a-z\d-]*){2,}$/i,
      'expected a name of three or more parts, such as policy.example.com',
    ),
  rules: listOf(
    z.strictObject({
      apiGroups: listOf(z.string()),
      apiVersions: listOf(text),
      resources: listOf(text),
      operations: listOf(z.enum(['CREATE', 'UPDATE', 'DELETE', 'CONNECT', '*'])),
      scope: z.enum(['Cluster', 'Namespaced', '*']).optional(),
    }),
  ).optional(),
  failurePolicy: z.enum(['Fail', 'Ignore']).optional(),
  sideEffects: z.enum(['None', 'NoneOnDryRun']).optional(),
  timeoutSeconds: z.int().min(1).max(30).optional(),
  labelSelector: labelSelector.optional(),
  namespace: z.strictObject({ labelSelector: labelSelector.optional() }).optional(),
  matchConditions: z.array(z.strictObject({ name: text, expression: text })).optional(),
});

const conversion = z.strictObject({
  ...snapshots,
  name: text,
  crdName: z.string().regex(/^[a-z][a-z\d-]*(\.[a-z\d-]+)+$/, 'expected a name such as widgets.example.com'),
  conversions: listOf(z.strictObject({ fromVersion: text, toVersion: text })),
});

const configSchema = z
  .strictObject({
    configVersion: z.literal('v1'),
    onStartup: z.int().optional(),
    settings: z
      .strictObject({ executionMinInterval: parsed(intervalMs).optional(), executionBurst: z.int().min(0).optional() })
      .optional(),
    schedule: listOf(z.strictObject({ ...queued, crontab: parsed(timingOf) })).optional(),
    kubernetes: listOf(kubernetes).optional(),
    kubernetesValidating: listOf(admission).optional(),
    kubernetesMutating: listOf(admission).optional(),
    kubernetesCustomResourceConversion: listOf(conversion).optional(),
  })
  .refine((config) => Object.keys(config).length > 1, 'has no binding');

export type Config = z.output<typeof configSchema>;
export type KubernetesConfig = z.output<typeof kubernetes>;
export type AdmissionConfig = z.output<typeof admission>;
export type ConversionConfig = z.output<typeof conversion>;

const upgrade = `has no configVersion, so it is a v0 config, which podless does not run. To upgrade:
  - add "configVersion: v1"
  - rename onKubernetesEvent to kubernetes, and in it: selector to labelSelector, objectName to nameSelector.matchNames,
    namespaceSelector to namespace.nameSelector, and event: [add, update, delete] to executeHookOnEvent: [Added, Modified, Deleted]
  - in the binding context, read .watchEvent and .object in place of .resourceEvent and .resourceName, and expect a first run of type Synchronization`;

/** `where` is the prefix of each error. */
export function parseConfig(printed: string, where: string): Config {
  const value = parseYaml(printed, where)[0]?.value;
  if (!isRecord(value)) throw new InputError(`${where}: printed no configuration; expected JSON or YAML on stdout`);
  if (value.configVersion === undefined || value.configVersion === 'v0') throw new InputError(`${where}: ${upgrade}`);
  return checked(configSchema, value, where);
}
