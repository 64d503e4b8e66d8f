/** `podless/plugin`. Serverless may load it on Node 20, so it imports little, and leaves the work to child.ts. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { recentNode } from '#launcher/node.js';
import { ownModule } from '../../core/own-files.ts';
import type { AwsCredentials } from '../auth/request.ts';
import {
  type Answer,
  type FunctionDefinition,
  handlerPrefix,
  type Packaged,
  type Provider,
  type Request,
  type Results,
  type Service,
} from './protocol.ts';

/** The part of the framework that we use, of osls or Serverless 4. */
interface Serverless {
  serviceDir: string;
  configurationFilename: string;
  service: {
    custom?: { podless?: { project?: string } };
    functions: Record<string, FunctionDefinition>;
    provider: Provider & { compiledCloudFormationTemplate: { Resources: object; Outputs: object } };
  };
  classes: { Error: new (message: string, code: string) => Error };
  configSchemaHandler: { defineCustomProperties(schema: object): void };
  pluginManager: { plugins: { ensureStackIsNotDeletionProtected?(): Promise<void> }[] };
  getProvider(name: 'aws'): {
    getStage(): string;
    getRegion(): string;
    getAwsSdkV3Config?(): Promise<{ credentials(): Promise<AwsCredentials> }>;
    getCredentials(): Promise<AwsCredentials>;
    naming: { getLambdaLogicalId(key: string): string; getStackName(): string };
  };
}

interface Utilities {
  log: Record<'notice' | 'warning', (message: string) => void>;
  writeText(lines: string[]): void;
}

type Options = Record<string, string | undefined>;

const maxResources = 500;

export default class PodlessPlugin {
  readonly commands = {
    'page-url': { usage: "Print the status page's URL, token included, for each cluster", lifecycleEvents: ['print'] },
    'deployer-policy': {
      usage: 'Print the IAM policy that a deployer of this stack needs',
      lifecycleEvents: ['print'],
    },
  };
  readonly hooks: Record<string, () => unknown>;
  readonly #serverless: Serverless;
  readonly #options: Options;
  readonly #log: Utilities['log'];
  #service: Service | undefined;

  constructor(serverless: Serverless, options: Options, { log, writeText }: Utilities) {
    this.#serverless = serverless;
    this.#options = options;
    this.#log = log;
    // Serverless later fills its default region into the options.
    const hasRegionFlag = Boolean(options.region ?? options.r);
    serverless.configSchemaHandler.defineCustomProperties({
      type: 'object',
      properties: {
        podless: { type: 'object', properties: { project: { type: 'string' } }, additionalProperties: false },
      },
    });
    this.hooks = {
      initialize: () => {
        this.#service = this.#describe(hasRegionFlag);
      },
      'after:package:initialize': async () => this.#mergeIntoService(await this.#run('package')),
      'before:aws:package:finalize:saveServiceState': () => this.#refuseOversizedStack(),
      'before:aws:deploy:deploy:createStack': () => this.#run('beforeDeploy'),
      'after:deploy:finalize': () => this.#run('afterDeploy'),
      'before:deploy:function:initialize': () => this.#refuseSingleDeploy(),
      'before:rollback:function:rollback': () => this.#refuseSingleDeploy(),
      'before:rollback:rollback': () => this.#refuseRollback(),
      'before:remove:remove': async () => {
        // osls would check this only after we had uninstalled from the clusters.
        for (const plugin of serverless.pluginManager.plugins) await plugin.ensureStackIsNotDeletionProtected?.();
        await this.#run('beforeRemove');
      },
      'page-url:print': async () => writeText((await this.#runInChild('pageUrls')).notices),
      'deployer-policy:print': async () => writeText((await this.#runInChild('deployerPolicy')).notices),
    };
  }

  /** Takes a copy, because packaging rewrites the handlers that identify podless's functions. */
  #describe(hasRegionFlag: boolean): Service {
    const { serviceDir, configurationFilename, service } = this.#serverless;
    const aws = this.#serverless.getProvider('aws');
    const functions = Object.entries(service.functions)
      .filter(([, { handler }]) => handler?.startsWith(handlerPrefix))
      .map(([key, definition]) => [key, { definition, logicalId: aws.naming.getLambdaLogicalId(key) }]);
    return structuredClone({
      directory: serviceDir,
      configFile: configurationFilename,
      project: resolve(serviceDir, service.custom?.podless?.project ?? '.'),
      stage: aws.getStage(),
      region: aws.getRegion(),
      hasRegionFlag,
      stackName: aws.naming.getStackName(),
      provider: service.provider,
      functions: Object.fromEntries(functions),
    });
  }

  async #runInChild<Task extends keyof Results>(task: Task): Promise<Results[Task]> {
    const service = this.#service as Service;
    const credentials = task === 'package' || task === 'deployerPolicy' ? undefined : await this.#credentials();
    const child = fork(ownModule('lib/aws/plugin/child'), {
      execPath: await recentNode(),
      execArgv: [],
      // Serverless honours HTTPS_PROXY, so our calls to AWS do too.
      env: { NODE_USE_ENV_PROXY: '1', ...process.env },
    });
    let answer = { error: 'the build ended without an answer' } as Answer;
    child.on('message', (message: Answer) => {
      answer = message;
    });
    child.send({ task, service, credentials } satisfies Request);
    await once(child, 'close');
    if ('error' in answer) throw this.#error(answer.error);
    return answer.result as Results[Task];
  }

  /** The framework's own, so that both see one account and nobody is asked for an MFA code twice. */
  async #credentials(): Promise<AwsCredentials> {
    const aws = this.#serverless.getProvider('aws');
    // Only osls has the first method, and its getCredentials throws.
    const found = aws.getAwsSdkV3Config ? (await aws.getAwsSdkV3Config()).credentials() : aws.getCredentials();
    const { accessKeyId, secretAccessKey, sessionToken } = await found;
    if (!accessKeyId || !secretAccessKey) throw this.#error('Serverless gave no AWS credentials');
    return { accessKeyId, secretAccessKey, sessionToken };
  }

  async #run<Task extends keyof Results>(task: Task): Promise<Results[Task]> {
    const result = await this.#runInChild(task);
    for (const notice of result.notices) this.#log.notice(notice);
    for (const warning of result.warnings) this.#log.warning(`podless: ${warning}`);
    return result;
  }

  #mergeIntoService({ functions, resources, outputs }: Packaged): void {
    const { service } = this.#serverless;
    for (const [key, changes] of Object.entries(functions)) {
      if (changes) Object.assign(service.functions[key] as FunctionDefinition, changes);
      else delete service.functions[key];
    }
    Object.assign(service.provider.compiledCloudFormationTemplate.Resources, resources);
    Object.assign(service.provider.compiledCloudFormationTemplate.Outputs, outputs);
  }

  #refuseOversizedStack(): void {
    const count = Object.keys(this.#serverless.service.provider.compiledCloudFormationTemplate.Resources).length;
    if (count <= maxResources) return;
    throw this.#error(
      `the stack has ${count} resources, and CloudFormation takes ${maxResources}: give the clusters several stages`,
    );
  }

  #refuseRollback(): void {
    // Without a timestamp, the command only lists the deploys.
    if (!this.#options.timestamp) return;
    throw this.#error(
      'a rollback could remove functions, tokens or converters that the clusters still use: deploy the older commit, which checks that',
    );
  }

  #refuseSingleDeploy(): void {
    if (!this.#service?.functions[this.#options.function ?? '']) return;
    throw this.#error('the functions and their registration change together: use "serverless deploy"');
  }

  #error(message: string): Error {
    return new this.#serverless.classes.Error(`podless: ${message}`, 'PODLESS');
  }
}
