import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { kubeconfigsVariable } from '../../aws/auth/function-client.ts';
import { variables } from '../../aws/lambda/environment.ts';
import type { HttpResult } from '../../aws/lambda/http.ts';
import { type BuiltFunction, buildFunctions } from '../../build/functions.ts';
import type { FunctionName } from '../../core/names.ts';
import type { Endpoint } from '../../core/route-token.ts';
import { devStack } from '../../kube/claim.ts';
import type { Project } from '../../project/load.ts';
import { loopbackCertificate } from './certificate.ts';
import { FunctionProcess } from './function-process.ts';
import { type Gateway, startGateway } from './gateway.ts';
import { functionKubeconfigs, type ServedCluster } from './identities.ts';
import { type InvokeApi, startInvokeApi } from './invoke-api.ts';

export interface StackOptions {
  /** Default: that of `podless dev`. */
  name?: string;
  /** Each line that a function prints. */
  onLine(name: FunctionName, line: string): void;
  /** Default: a free one. */
  port?: number;
}

export interface Deployment {
  project: Project;
  clusters: ServedCluster[];
  functions: readonly FunctionName[];
  /** More environment variables for a function. */
  env?(name: FunctionName): Record<string, string>;
}

const webhookTimeoutMs = 30_000;
const scheduledTimeoutMs = 120_000;
const httpFunctions = new Set<string>(['validate', 'mutate', 'convert', 'page', 'wake']);
const drainMs = 1000;

/** A stand-in for a deployed stack: the packaged functions, each in its own process, behind HTTPS. */
export class LocalStack {
  readonly endpoint: Endpoint;
  readonly #options: StackOptions;
  readonly #gateway: Gateway;
  #processes = new Map<string, FunctionProcess>();
  #folder: string | undefined;
  #invokeApi: InvokeApi | undefined;

  private constructor(options: StackOptions, gateway: Gateway, ca: string) {
    this.#options = options;
    this.#gateway = gateway;
    this.endpoint = {
      url: gateway.url,
      secret: randomBytes(24).toString('hex'),
      caBundle: Buffer.from(ca).toString('base64'),
    };
  }

  static async start(options: StackOptions): Promise<LocalStack> {
    const certificate = await loopbackCertificate();
    const gateway = await startGateway(
      certificate,
      (event) => {
        const name = event.rawPath.split('/')[1] ?? '';
        return httpFunctions.has(name) ? stack.#processes.get(name)?.invoke<HttpResult>(event) : undefined;
      },
      options.port,
    );
    const stack: LocalStack = new LocalStack(options, gateway, certificate.cert);
    return stack;
  }

  /** Builds the project, and swaps it in for what ran before. A failed build changes nothing. */
  async deploy({ project, clusters, functions, env }: Deployment, beforeSwap?: () => void): Promise<BuiltFunction[]> {
    const folder = mkdtempSync(join(tmpdir(), 'podless-stack-'));
    try {
      const settings = clusters.map((cluster) => cluster.settings);
      const built = await buildFunctions(project, {
        functions,
        clusters: settings,
        outDirectory: folder,
        platform: 'local',
      });
      const identities = await Promise.all(
        clusters.map((cluster) => functionKubeconfigs(project, cluster, functions, folder)),
      );
      // A woken run logs its own failures.
      if (functions.includes('wake'))
        this.#invokeApi ??= await startInvokeApi(
          (event) =>
            void this.#processes
              .get('events')
              ?.invoke(event)
              .catch(() => {}),
        );
      const processes = built.map((packaged): [string, FunctionProcess] => {
        const kubeconfigs = settings.map(({ cluster }, index) => [cluster.name, identities[index]?.[packaged.name]]);
        const own = { [kubeconfigsVariable]: JSON.stringify(Object.fromEntries(kubeconfigs)), ...env?.(packaged.name) };
        return [packaged.name, this.#processFor(packaged, own)];
      });
      beforeSwap?.();
      await this.#swap(new Map(processes), folder);
      return built;
    } catch (error) {
      rmSync(folder, { recursive: true, force: true });
      throw error;
    }
  }

  process(name: FunctionName): FunctionProcess {
    const found = this.#processes.get(name);
    if (!found) throw new Error(`the function ${name} is not deployed`);
    return found;
  }

  /** Ends every function until the next `deploy`. The gateway stays, and refuses every call. */
  undeploy(): Promise<void> {
    return this.#swap(new Map(), undefined);
  }

  async stop(): Promise<void> {
    await this.#gateway.close();
    this.#invokeApi?.close();
    await this.#swap(new Map(), undefined);
  }

  #processFor({ name, folder }: BuiltFunction, env: Record<string, string>): FunctionProcess {
    return new FunctionProcess({
      folder,
      timeoutMs: httpFunctions.has(name) ? webhookTimeoutMs : scheduledTimeoutMs,
      onLine: (line) => this.#options.onLine(name, line),
      env: {
        ...process.env,
        // A function has only its own identity, here as on AWS.
        KUBECONFIG: undefined,
        [variables.stack]: this.#options.name ?? devStack,
        [variables.url]: this.endpoint.url,
        [variables.secrets]: this.endpoint.secret,
        [variables.caBundle]: this.endpoint.caBundle,
        ...env,
        ...(name === 'wake' && this.#invokeApi?.env),
      },
    });
  }

  async #swap(processes: Map<string, FunctionProcess>, folder: string | undefined): Promise<void> {
    const [oldProcesses, oldFolder] = [this.#processes, this.#folder];
    this.#processes = processes;
    this.#folder = folder;
    // A client is waiting for a review in flight, whereas a scheduled run can be killed at any point.
    await Promise.all(
      [...oldProcesses].map(([name, old]) => (httpFunctions.has(name) ? old.drain(drainMs) : old.kill())),
    );
    if (oldFolder) rmSync(oldFolder, { recursive: true, force: true });
  }
}
