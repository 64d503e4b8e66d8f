/** The options that the controllers share, and which namespaces they act in. */
import * as z from 'zod/mini';
import { labelKeyPattern, labelValuePattern, namespacePattern, stateNamespace } from '../../core/names.ts';
import { type Labels, matchesLabels, type WatchOptions } from '../../index.ts';
import type { Namespace } from '../../kinds.ts';
import { listOf } from '../options.ts';

export const controllerOptionNames = ['name', 'reads', 'writes', 'iam', 'wake', 'concurrency', 'resync'] as const;

/** The options of `watch` that a controller passes on. */
export type ControllerOptions = Pick<WatchOptions, (typeof controllerOptionNames)[number]>;

/** Chooses namespaces. Each must pass all of these. */
export interface NamespaceScope {
  /** Only these. A system namespace is left alone unless it is named here. */
  namespaces?: string[];
  /** Only those with these labels. */
  namespaceSelector?: Labels;
  /** Never these. */
  excludeNamespaces?: string[];
}

const systemNamespaces = ['kube-system', 'kube-public', 'kube-node-lease'];

/** Whether a namespace's name passes. Its labels may still leave it out. */
export const includesName = ({ namespaces, excludeNamespaces = [] }: NamespaceScope, name: string): boolean =>
  (namespaces?.includes(name) ?? !systemNamespaces.includes(name)) && !excludeNamespaces.includes(name);

/** Whether a namespace may hold a podless project's state, and is not named. Nothing is deleted there or copied there. */
export const holdsState = ({ namespaces }: NamespaceScope, name: string): boolean =>
  !namespaces && name.startsWith(stateNamespace(''));

export const includesNamespace = (scope: NamespaceScope, { metadata }: Namespace): boolean =>
  includesName(scope, metadata.name) && matchesLabels(scope.namespaceSelector ?? {}, metadata.labels);

export const namespaceName = (): z.ZodMiniType =>
  z
    .string('expected the name of a namespace')
    .check(z.regex(namespacePattern, 'expected the name of one namespace, not a pattern'));

/** A selector with a slip in it would match nothing, and all that the controller has made would be deleted. */
function selector(): z.ZodMiniType {
  const labels = z.record(z.string().check(z.regex(labelKeyPattern)), z.string().check(z.regex(labelValuePattern)));
  const requirement = z
    .strictObject({
      key: z.string().check(z.regex(labelKeyPattern)),
      operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
      values: z.optional(z.array(z.string().check(z.regex(labelValuePattern)))),
    })
    .check(z.refine(({ operator, values = [] }) => operator.endsWith('In') === values.length > 0));
  const schema = z.union([
    labels,
    z.strictObject({ matchLabels: z.optional(labels), matchExpressions: z.optional(z.array(requirement)) }),
  ]);
  return z.custom(
    (value) => schema.safeParse(value).success,
    'expected labels such as { env: "prod" }, or a selector with matchLabels and matchExpressions',
  );
}

export const scopeSchemas = (): Record<keyof NamespaceScope, z.ZodMiniType> => ({
  namespaces: z.optional(listOf(namespaceName(), 'namespaces')),
  namespaceSelector: z.optional(selector()),
  excludeNamespaces: z.optional(z.array(namespaceName(), 'expected a list of namespaces')),
});
