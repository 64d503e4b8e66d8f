// Functions receive settings already checked, so they import only the types here.
import * as z from 'zod';
import { admissionSchema, applySchema, auditSchema, eventsSchema, shellSchema, statusSchema } from './sections.ts';

const eksSchema = z
  .strictObject({
    name: z
      .string()
      .regex(/^[A-Za-z\d][\w-]{0,99}$/, "expected the cluster's name, not its ARN")
      .describe("The cluster's name in EKS."),
    region: z
      .string()
      .regex(/^[a-z]+(-[a-z]+)+-\d+$/, 'expected a region such as eu-west-1')
      .describe("The cluster's region, which need not be the stack's."),
    account: z
      .string('expected twelve digits, in quotes')
      .regex(/^\d{12}$/, 'expected twelve digits, in quotes')
      .optional()
      .describe("The cluster's AWS account, if it is not the stack's."),
    endpoint: z
      .url({ protocol: /^https$/ })
      .optional()
      .describe("The API server's URL. Default: ask EKS."),
    ca: z.base64().min(1).optional().describe("The API server's certificate authority, in base64 as EKS gives it."),
  })
  .refine(({ endpoint, ca }) => !endpoint === !ca, 'endpoint and ca go together')
  .refine(
    ({ account, endpoint }) => !account || endpoint,
    'EKS describes a cluster only to its own account, so add endpoint and ca from "aws eks describe-cluster"',
  );

export type EksCluster = z.output<typeof eksSchema>;

/** The keys of a `clusters` entry that say which cluster it is. */
const clusterSchema = z.strictObject({
  stage: z.string().min(1).optional().describe('Only this Serverless stage serves the cluster. Default: any.'),
  eks: eksSchema.optional().describe('An EKS cluster, which functions sign in to with their IAM roles.'),
  kubeconfigPrefix: z
    .string()
    .regex(/^(\/[\w.-]+)+$/, 'expected an SSM path such as /shop/lab')
    .refine((path) => !/^\/(aws|ssm)/i.test(path), 'SSM keeps paths that start with /aws or /ssm for itself')
    .optional()
    .describe('The SSM path that holds one kubeconfig for each function.'),
  context: z
    .string()
    .min(1)
    .optional()
    .describe("The kubeconfig context that commands use. Default: your AWS profile for EKS, else the entry's name."),
});

const alarmsSchema = z.strictObject({
  enabled: z.boolean().default(true).describe('Whether the stack has alarms.'),
  topic: z
    .string()
    .regex(/^arn:[\w-]+:sns:[\w-]+:\d{12}:[\w-]+$/, "expected an SNS topic's ARN")
    .optional()
    .describe("An SNS topic in the stack's region. Default: the stack makes one."),
  emails: z.array(z.email()).default([]).describe('Addresses to subscribe to the topic.'),
});

const deploySchema = z.strictObject({
  tokenGeneration: z
    .int()
    .min(1)
    .default(1)
    .describe('Raise it by one and deploy, to rotate the tokens in the webhook URLs.'),
  url: z
    .url({ protocol: /^https$/ })
    .optional()
    .describe("Where clusters call the functions, such as a custom domain. Default: the HTTP API's own URL."),
  alarms: alarmsSchema
    .prefault({})
    .describe('CloudWatch alarms for errors, throttles, stale runs and failed canaries.'),
});

const shortName = z
  .string()
  .regex(/^[a-z\d]([a-z\d-]{0,38}[a-z\d])?$/, 'expected up to 40 lower-case letters, digits and hyphens');

/** What an entry of `clusters` may override. */
const overridable = {
  revision: z
    .string('expected a semantic version such as 1.4.0')
    .optional()
    .describe("A semantic version. An older one never overwrites a newer one's CRDs. Default: package.json's version."),
  values: z.record(z.string(), z.unknown()).default({}).describe('Your own settings, which hooks receive as `values`.'),
  manifests: z.string().min(1).default('manifests').describe('The folder of objects to keep applied.'),
  admission: admissionSchema.prefault({}),
  apply: applySchema.prefault({}),
  status: statusSchema.prefault({}),
  events: eventsSchema.prefault({}),
  audit: auditSchema.prefault({}),
  shell: shellSchema.prefault({}),
};

export const clusterEntrySchema = clusterSchema.extend(overridable);

export const settingsFileSchema = z.strictObject({
  name: shortName.describe("The project's name, which marks what it owns in a cluster."),
  ...overridable,
  deploy: deploySchema.prefault({}),
  clusters: z.record(shortName, clusterEntrySchema).default({}).describe('The clusters to serve.'),
});

export type SettingsFile = z.output<typeof settingsFileSchema>;

export interface ClusterAddress extends z.output<typeof clusterSchema> {
  name: string;
}

/** The settings in force for one cluster: the top of podless.yaml, with that cluster's overrides. */
export interface Settings extends Omit<SettingsFile, 'clusters' | 'deploy' | 'revision'> {
  revision: string;
  cluster: ClusterAddress;
}
