import * as z from 'zod';
import { kindAccessSchema, kindSchema, namespaceName } from '../../core/settings/access.ts';
import { code, commonOptions, labels, names } from './common.ts';
import { neverMatches } from './never-matches.ts';

const operations = ['CREATE', 'UPDATE', 'DELETE', 'CONNECT'] as const;

export const webhookRule = z.strictObject({
  apiGroups: z.array(z.string()).min(1),
  apiVersions: names,
  resources: names,
  operations: z.array(z.enum([...operations, '*'])).min(1),
  scope: z.enum(['Cluster', 'Namespaced', '*']).optional(),
});

const condition = z.union([
  z.string().min(1),
  z.strictObject({ name: z.string().min(1), expression: z.string().min(1) }),
]);

export const admissionOptions = commonOptions.extend({
  /** Default: CREATE and UPDATE or, for a subresource, the operation that it has, such as CONNECT for `exec`. */
  operations: z.array(z.enum(operations)).min(1).optional(),
  /** Such as `status`, `scale` or `exec`, in place of the object itself. Add `''` to match that too. */
  subresources: z
    .array(z.string().regex(/^([a-z]*|\*)$/, 'expected a subresource such as status'))
    .min(1)
    .optional(),
  /** Only objects in these namespaces. */
  namespaces: z.array(namespaceName).min(1).optional(),
  /** Only objects in namespaces with these labels. */
  namespaceSelector: labels.optional(),
  /** Only objects that have these labels, before or after the request. For a subresource, they are its parent's. */
  labels: labels.optional(),
  /** Only requests for which all these CEL expressions hold. At most 61: podless needs 3 of the API server's 64. */
  matchConditions: z.array(condition).max(61).optional(),
  /** Whether a hook that throws, times out or cannot be reached denies the request. Default: Fail. */
  failurePolicy: z.enum(['Fail', 'Ignore']).optional(),
  /** In `warn` mode, denials become warnings and a mutator changes nothing. Default: enforce. */
  mode: z.enum(['enforce', 'warn', 'off']).optional(),
  /** From 1 to 30. Default: 10. */
  timeoutSeconds: z.int().min(1).max(30).optional(),
  /** With false, the function is always called, even for requests that the hook is certain to pass. Default: true. */
  prefilter: z.boolean().optional(),
  /** Lower runs first. Default: 0. Ties are ordered by file, then by position in the file. */
  order: z.number().optional(),
});

const workload = kindAccessSchema.pick({ apiVersion: true, kind: true, plural: true, namespaced: true }).extend({
  /** Where its Pod template is. `[*]` stands for each item of a list or a map. Default: spec.template. */
  template: z
    .string()
    .regex(/^[\w-]+(\.[\w-]+|\[\*\])*$/, 'expected a path such as spec.template or spec.workers[*].template')
    .optional(),
});

export const validateOptions = admissionOptions.extend({
  /** Also review an eviction as a DELETE of the Pod, a binding as an UPDATE of it, or a scale as an UPDATE of the workload. */
  alsoVia: z
    .array(z.enum(['eviction', 'binding', 'scale']))
    .min(1)
    .optional(),
  /** For Pod validators: what a workload gets when its Pods would be denied. Default: warn. */
  templates: z.enum(['warn', 'deny', 'off']).optional(),
  /** For Pod validators: custom kinds whose Pod templates are checked too, such as an Argo Rollout. */
  workloads: z.array(workload).optional(),
});

export const mutateOptions = admissionOptions.extend({
  /** With IfNeeded, the mutator runs again if a later mutator or webhook changes the object. Default: IfNeeded. */
  reinvocationPolicy: z.enum(['IfNeeded', 'Never']).optional(),
});

const hookSchema = (options: typeof validateOptions | typeof mutateOptions): z.ZodType =>
  z
    .looseObject({
      // The name becomes part of the webhook's URL.
      name: z.string().regex(/^[\w$][\w$.-]*$/, 'may hold only letters, digits and _ $ . -'),
      targets: z
        .array(z.union([kindSchema, webhookRule], 'expected a kind such as { apiVersion: "v1", kind: "Pod" }'))
        .min(1),
      options,
      run: code,
    })
    .superRefine((hook, context) => {
      for (const message of neverMatches(hook.targets, hook.options)) context.addIssue(message);
    });

export const mutateSchema = hookSchema(mutateOptions);
export const validateSchema = hookSchema(validateOptions);
