import type { Run } from '../kube/run.ts';
import type { Project } from '../project/load.ts';

/** What each check of `podless doctor` is given. */
export interface CheckInput {
  run: Run;
  /** Absent when its hooks do not build. */
  project?: Project;
  /** The name under which a stack has claimed the cluster. */
  stack?: string;
}

export interface Finding {
  status: 'ok' | 'warning' | 'problem';
  message: string;
  fix?: string;
}

export const ok = (message: string): Finding => ({ status: 'ok', message });

export const warning = (message: string, fix: string): Finding => ({ status: 'warning', message, fix });

export const problem = (message: string, fix: string): Finding => ({ status: 'problem', message, fix });

/** A podless command line for the run's cluster. */
export const commandFor = ({ settings: { cluster } }: Pick<Run, 'settings'>, command: string): string =>
  `podless ${command}${cluster.name === 'default' ? '' : ` --cluster ${cluster.name}`}`;

/** A Serverless command line for the stack that serves the cluster, whose region need not be the cluster's. */
export function serverlessCommand({ run, stack }: CheckInput, command: string): string {
  const [, name = '', region = 'REGION'] = /^([^/]+)\/([a-z0-9-]+)\//.exec(stack ?? '') ?? [];
  // Serverless names a stack after its service and its stage, which is dev unless one is given.
  const { stage = name && !name.endsWith('-dev') ? 'STAGE' : undefined } = run.settings.cluster;
  return `serverless ${command}${stage ? ` --stage ${stage}` : ''} --region ${region}`;
}
