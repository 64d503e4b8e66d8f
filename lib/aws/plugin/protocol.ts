/** The messages between the plugin, which runs on Serverless's Node, and its child process, which runs on Node 24. */
import type { JsonRecord } from '../../core/json.ts';
import type { AwsCredentials } from '../auth/request.ts';

/** The keys of a function in serverless.yml that we read. `provider` takes most of them too. */
export interface FunctionDefinition extends JsonRecord {
  handler?: string;
  /** Its name in Lambda. */
  name: string;
  runtime?: string;
  timeout?: number;
  events?: unknown[];
  environment?: JsonRecord;
  role?: unknown;
  vpc?: JsonRecord | false | null;
  dependsOn?: string[];
  logs?: { logGroup?: string };
}

export interface Provider extends Pick<FunctionDefinition, 'runtime' | 'vpc'>, JsonRecord {
  httpApi?: { id?: unknown };
  logs?: { lambda?: FunctionDefinition['logs'] };
  iam?: { role?: JsonRecord | string };
  tracing?: { lambda?: unknown };
}

export interface Service {
  /** The folder of serverless.yml. */
  directory: string;
  /** The name of that file, which may also be code. */
  configFile: string;
  /** The folder of podless.yaml. */
  project: string;
  stage: string;
  region: string;
  /** Whether the command line has --region. */
  hasRegionFlag: boolean;
  stackName: string;
  provider: Provider;
  /** As they were written, by their key. */
  functions: Record<string, { definition: FunctionDefinition; logicalId: string }>;
}

export interface Report {
  notices: string[];
  warnings: string[];
}

export interface Packaged extends Report {
  /** By key: what to merge into a function's definition, or null to leave the function out. */
  functions: Record<string, Partial<FunctionDefinition> | null>;
  resources: JsonRecord;
  outputs: JsonRecord;
}

export interface Results {
  package: Packaged;
  beforeDeploy: Report;
  afterDeploy: Report;
  beforeRemove: Report;
  pageUrls: Report;
  deployerPolicy: Report;
}

export interface Request {
  task: keyof Results;
  service: Service;
  credentials?: AwsCredentials;
}

export type Answer = { result: Report } | { error: string };

export const handlerPrefix = 'podless/functions/';
