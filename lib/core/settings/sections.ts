/** The sections of podless.yaml that an entry of `clusters` may override. */
import * as z from 'zod';
import { namespacePattern } from '../names.ts';
import { accessSchema, labelsSchema, namespaceName } from './access.ts';
import { dataKinds, precedenceFault } from './constraints.ts';

const modeSchema = z
  // YAML reads a bare `off` as false.
  .union([z.enum(['enforce', 'warn', 'off']), z.literal(false)], 'expected enforce, warn or off')
  .transform((mode) => mode || 'off');

/** An empty selector matches everything, which nobody means by writing `labels`. */
const selectsSome = (labels: object): boolean =>
  Object.values(labels).some((part) => typeof part === 'string' || Object.keys(part).length > 0);

const exceptionSchema = z
  .strictObject({
    hook: z.string().min(1).describe('The name of a validator or mutator.'),
    namespace: namespaceName.optional().describe('The namespace to exempt. Leave it out for cluster-scoped objects.'),
    name: z
      .string()
      .regex(/^[^*?[\]{}()|^$\\,/%]+$/, 'is not the name of one object; to cover several, use labels')
      .optional()
      .describe("Exempt only the object of this name. A workload's name covers its Pods."),
    labels: labelsSchema
      .refine(selectsSome, 'selects everything; name a label, or leave it out')
      .optional()
      .describe('Exempt only objects with these labels: a map, or a label selector.'),
    reason: z.string().min(1).describe('Shown in the warning that replaces the denial.'),
    until: z.iso
      .date('expected a date such as 2027-06-30')
      .describe('The last day on which the exception holds, in UTC.'),
  })
  .refine(({ namespace, name, labels }) => namespace || name || labels, {
    path: ['namespace'],
    error: 'is required, unless name or labels select cluster-scoped objects',
  });

const systemNamespaces = ['kube-system', 'kube-node-lease'] as const;

export const admissionSchema = z
  .strictObject({
    modes: z
      .record(z.string(), modeSchema)
      .default({})
      .describe("Maps a hook's name to enforce, warn or off, overriding the hook's own mode."),
    exempt: z
      .array(namespaceName)
      .default([...systemNamespaces])
      .describe("Namespaces that no webhook sees. Keep the default ones in the list. podless's own is always exempt."),
    guardSystemNamespaces: z
      .array(z.enum(systemNamespaces))
      .default([])
      .describe('System namespaces to review after all. While the functions are down, writes to them fail too.'),
    exceptions: z.array(exceptionSchema).default([]).describe('Each exempts some objects from one hook until a date.'),
  })
  .superRefine(({ exempt, guardSystemNamespaces }, context) => {
    // Either reading of a list that leaves one out could be the wrong one: it guards less, or it can lock the cluster.
    const unstated = systemNamespaces.filter((name) => ![...exempt, ...guardSystemNamespaces].includes(name));
    if (unstated.length === 0) return;
    const message =
      `leaves out ${unstated.join(' and ')}, where an outage of the webhooks would then block the cluster's own recovery: ` +
      `add to the list, or set admission.guardSystemNamespaces: [${unstated.join(', ')}]`;
    context.addIssue({ code: 'custom', path: ['exempt'], message });
  });

const names = z.array(z.string().min(1)).default([]);

export const applySchema = z.strictObject({
  prune: z.boolean().default(true).describe('Delete objects that are no longer in the manifests.'),
  pruneAlso: z
    .array(z.enum(dataKinds))
    .default([])
    .describe('These kinds hold data, so they are pruned only if listed here.'),
  confirmPrune: z
    .string()
    .optional()
    .describe('Confirms one prune of most of the inventory. The run that waits gives the value.'),
  forceConflicts: z.boolean().default(false).describe('Take over fields that another field manager owns.'),
  abortOnError: z.boolean().default(false).describe('After an error, apply no further objects.'),
  onError: z.enum(['fail', 'replace', 'recreate']).default('fail').describe('What to try when an apply is refused.'),
  adoptCrds: z.boolean().default(false).describe('Take over CRDs that something other than podless installed.'),
  waitSeconds: z.number().positive().default(300).describe('How long an awaited object may take to become ready.'),
  target: z.string().min(1).optional().describe('The target of .kluctl.yaml to render. Default: its only one.'),
  helm: z
    .strictObject({
      kubeVersion: z
        .string('expected a version in quotes, such as "1.33"')
        .regex(/^v?\d+\.\d+(\.\d+)?$/, 'expected a version such as "1.33"')
        .default('1.34')
        .describe('The version of Kubernetes that charts are rendered for.'),
      apiVersions: z
        .array(z.string().regex(/^[\w.-]+(\/\w+){1,2}$/, 'expected GROUP/VERSION or GROUP/VERSION/KIND'))
        .default([])
        .describe(
          'APIs that charts may assume beyond the built-in ones, such as monitoring.coreos.com/v1/ServiceMonitor.',
        ),
    })
    .prefault({})
    .describe('What Helm charts are told about the cluster.'),
  ageKeyParameter: z
    .string()
    .regex(/^(\/[\w.-]+)+$/, 'expected an SSM path such as /shop/age-key')
    .optional()
    .describe('The SSM parameter that holds the age key with which the reconcile function decrypts SOPS files.'),
  includeTags: names.describe('Apply only the items of deployment.yaml that have one of these tags.'),
  excludeTags: names.describe('Leave out the items of deployment.yaml that have one of these tags.'),
  includeDirs: names.describe('Apply only the items of deployment.yaml in these folders.'),
  excludeDirs: names.describe('Leave out the items of deployment.yaml in these folders.'),
});

const namespace = z.string().regex(namespacePattern, 'expected the name of a namespace');
const group = z
  .string()
  .regex(/^(\*|[a-z\d-]+(\.[a-z\d-]+)+)$/, 'expected an API group such as cert-manager.io, or "*"');

export const statusSchema = z
  .strictObject({
    precedence: z
      .array(z.string())
      .optional()
      .describe(
        "The statuses in order; an Application takes the first that a component has. Default: kappnav-config's, else podless's own.",
      ),
    unknown: z
      .string()
      .min(1)
      .max(63)
      .optional()
      .describe('The status of a component whose health cannot be determined. Default: Unknown.'),
    namespaces: z
      .array(namespace)
      .optional()
      .describe(
        "The namespaces in which to look for Applications and components. Default: kappnav-config's, else all.",
      ),
    share: z
      .record(namespace, z.array(z.union([z.literal('*'), namespace], 'expected the name of a namespace, or "*"')))
      .default({})
      .describe('For each namespace, the other namespaces whose Applications may have components in it.'),
    configNamespace: namespace.default('kappnav').describe('Where to look for the ConfigMap kappnav-config.'),
    groups: z.array(group).default([]).describe('More API groups whose objects the status function may list.'),
    secrets: z
      .boolean()
      .default(false)
      .describe('Let the status function list Secrets, which also lets it read their values.'),
    annotateComponents: z.boolean().default(false).describe('Write the status annotations on components too.'),
    partOf: z.boolean().default(false).describe('Create an Application for each app.kubernetes.io/part-of label.'),
  })
  .superRefine(({ precedence, unknown, groups, secrets }, context) => {
    const fault = precedenceFault(precedence, unknown);
    if (fault) context.addIssue(fault);
    if (groups.includes('*') && !secrets) {
      context.addIssue('groups: "*" includes Secrets, as RBAC cannot leave them out; set secrets: true to accept that');
    }
  });

export const eventsSchema = z.strictObject({
  listen: z
    .boolean()
    .default(false)
    .describe(
      'Keep watching until the next run takes over: events arrive within a second, but the function never idles.',
    ),
});

export const auditSchema = z.strictObject({
  skip: z
    .array(z.string().min(1))
    .default([])
    .describe('Validators that an audit leaves out, such as those that depend on the requesting user.'),
  reports: z
    .enum(['wgpolicyk8s.io', 'openreports.io', 'off'])
    .default('wgpolicyk8s.io')
    .describe("The API group in which the audit function writes reports, if the cluster has that group's CRDs."),
});

export const shellSchema = z.strictObject({
  reads: accessSchema.default([]).describe('What shell hooks read beyond their bindings.'),
  writes: accessSchema.default([]).describe('What shell hooks write.'),
  programs: z
    .array(z.string().regex(/^\w[\w.+-]*$/, "expected a program's name, such as yq"))
    .default([])
    .describe('Programs that your Lambda layers provide. Outside Lambda, hooks get them from your PATH.'),
});
