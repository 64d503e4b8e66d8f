// Does one task for the plugin, on a Node that can run the project's hooks.

import { messageOf } from '../../core/errors.ts';
import { plain } from '../../core/terminal.ts';
import { actAs } from '../auth/user-credentials.ts';
import { deployerPolicy } from './deployer-policy.ts';
import { afterDeploy, beforeDeploy, beforeRemove, pageUrls } from './lifecycle.ts';
import { packageService } from './package.ts';
import type { Answer, Request, Results, Service } from './protocol.ts';

const tasks: { [Task in keyof Results]: (service: Service) => Promise<Results[Task]> } = {
  package: packageService,
  beforeDeploy,
  afterDeploy,
  beforeRemove,
  pageUrls,
  deployerPolicy,
};

process.once('message', async ({ task, service, credentials }: Request) => {
  actAs(credentials);
  const answer: Answer = await tasks[task](service).then(
    (result) => ({ result: { ...result, warnings: result.warnings.map(plain) } }),
    (error) => ({ error: plain(messageOf(error)) }),
  );
  // A hook file may have left a timer or a socket open.
  process.send?.(answer, () => process.exit());
});
