import type { Job } from '../../kube/scheduled-run.ts';
import { stackStatus } from '../auth/query.ts';
import { roleCredentials } from '../auth/request.ts';
import { variables } from './environment.ts';

// An update can no longer roll back once it is cleaning up.
const isSettled = (status: string): boolean =>
  /^(CREATE|UPDATE|IMPORT)(_ROLLBACK)?_COMPLETE$/.test(status) || status === 'UPDATE_COMPLETE_CLEANUP_IN_PROGRESS';

/**
 * Skips `job` while CloudFormation is changing the stack. A deploy that rolls back deletes the functions that it added,
 * so nothing may be registered for them until then. A deploy starts new processes, so each needs one good answer.
 */
export function onceStackIsComplete(job: Job): Job {
  const stackId = process.env[variables.stackId];
  let complete = !stackId;
  return async (run, stack) => {
    if (complete) return job(run, stack);
    const caller = { region: String(process.env.AWS_REGION), credentials: roleCredentials };
    const status = await stackStatus(caller, stackId as string);
    complete = isSettled(status);
    if (complete) return job(run, stack);
    if (!status.endsWith('_IN_PROGRESS')) throw new Error(`the stack is ${status}: repair it in CloudFormation`);
    run.log.info(`waiting for the stack, which is ${status}`);
    return undefined;
  };
}
