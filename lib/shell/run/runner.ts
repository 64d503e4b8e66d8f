import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Deadline } from '../../core/deadline.ts';
import { messageOf } from '../../core/errors.ts';
import { type JsonRecord, printJson } from '../../core/json.ts';
import { readText } from '../../core/text-file.ts';
import { TimeoutError } from '../../core/time-limit.ts';
import { NotStarted } from '../../hooks/events.ts';
import { kubectlAccess, writableCluster } from './cluster.ts';
import type { HookRun } from './hook-run.ts';
import { describeMetrics, publishMetrics, readMetrics } from './metrics.ts';
import { OutputLog } from './output.ts';
import type { Rate, Script } from './script.ts';
import { workspaceFor } from './workspace.ts';

/** The token bucket of `settings.executionMinInterval`. Its only state is the time at which it will be full again. */
export class RateLimit {
  readonly #rate: Rate;
  #fullAt = 0;

  constructor(rate: Rate) {
    this.#rate = rate;
  }

  /** Waits for a token. A caller whose deadline comes first takes none, and gets a TimeoutError. */
  async wait(deadline: Deadline): Promise<void> {
    const { intervalMs, burst } = this.#rate;
    const fullAt = Math.max(this.#fullAt, Date.now()) + intervalMs;
    const waitMs = fullAt - burst * intervalMs - Date.now();
    const inTime = waitMs < deadline.remainingMs;
    if (inTime) this.#fullAt = fullAt;
    if (waitMs > 0) await deadline.sleep(waitMs);
    if (!inTime) throw new TimeoutError('ran out of time while it waited for settings.executionMinInterval');
  }
}

/** The hook ran, and either failed or wrote an invalid file. */
export class HookFailure extends Error {
  override name = 'HookFailure';
}

const fileNames = {
  BINDING_CONTEXT_PATH: 'binding-context.json',
  VALIDATING_RESPONSE_PATH: 'admission-response.json',
  ADMISSION_RESPONSE_PATH: 'admission-response.json',
  CONVERSION_RESPONSE_PATH: 'conversion-response.json',
  KUBERNETES_PATCH_PATH: 'operations',
  METRICS_PATH: 'metrics.json',
};

type FileVariable = keyof typeof fileNames;

export interface RunRequest<Response> {
  /** Called after the rate limit's wait, so that snapshots are fresh. */
  context(): Promise<JsonRecord>;
  response?: { variable: FileVariable; read(text: string): Response };
}

function readOutput<T>(folder: string, variable: FileVariable, read: (text: string) => T): T {
  try {
    return read(readText(join(folder, fileNames[variable]), 'the file'));
  } catch (error) {
    throw new HookFailure(`${variable}: ${messageOf(error)}`);
  }
}

async function applyOperations({ invocation, log }: HookRun, folder: string, failed: boolean): Promise<void> {
  const text = readOutput(folder, 'KUBERNETES_PATCH_PATH', (written) => written);
  if (text.trim() === '') return;
  const { readOperations, performOperations, appliesAfterFailure } = await import('./operations.ts');
  const operations = readOutput(folder, 'KUBERNETES_PATCH_PATH', readOperations);
  const client = await writableCluster(invocation);
  if (!client) return log.debug('object operations are skipped in a dry run');
  await performOperations(client, failed ? operations.filter(appliesAfterFailure) : operations).catch((error) => {
    throw new HookFailure(messageOf(error));
  });
}

async function execute(hookRun: HookRun, context: JsonRecord, folder: string): Promise<string | undefined> {
  const { script, invocation, log } = hookRun;
  const workspace = workspaceFor(script.filesId);
  const files = Object.fromEntries(Object.entries(fileNames).map(([name, file]) => [name, join(folder, file)]));
  for (const file of new Set(Object.values(fileNames))) {
    writeFileSync(join(folder, file), file === fileNames.BINDING_CONTEXT_PATH ? printJson([context]) : '');
  }
  const access = await kubectlAccess(hookRun, folder);
  const path = join(workspace.hooks, script.name);
  const env = { ...access.env, ...files };
  const output = new OutputLog(log);
  try {
    return await workspace.run({
      path,
      cwd: dirname(path),
      env,
      deadline: invocation.deadline,
      onOutput: output.write,
    });
  } finally {
    output.close();
    access.close?.();
  }
}

/** Runs one executable by shell-operator's protocol, for any of its bindings. */
export class Runner {
  readonly script: Script;
  readonly #limit: RateLimit | undefined;

  constructor(script: Script) {
    this.script = script;
    this.#limit = script.rate && new RateLimit(script.rate);
  }

  async run<Response = undefined>(hookRun: HookRun, request: RunRequest<Response>): Promise<Response> {
    const { invocation, log } = hookRun;
    const { response } = request;
    const context = await this.#prepareContext(hookRun, request);
    const folder = mkdtempSync(join(workspaceFor(this.script.filesId).root, 'run-'));
    try {
      const failure = await execute(hookRun, context, folder);
      if (failure) {
        await applyOperations(hookRun, folder, true).catch((error) => log.warn(messageOf(error)));
        throw new HookFailure(`${this.script.name} ${failure}`);
      }
      const samples = readOutput(folder, 'METRICS_PATH', (text) => readMetrics(text, log));
      const answer = response && readOutput(folder, response.variable, response.read);
      await applyOperations(hookRun, folder, false);
      publishMetrics(samples, invocation.environment.log.child({ hook: this.script.name }));
      if (samples.length > 0) log.info(describeMetrics(samples));
      return answer as Response;
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  async #prepareContext({ invocation }: HookRun, request: RunRequest<unknown>): Promise<JsonRecord> {
    try {
      await this.#limit?.wait(invocation.deadline);
      return await request.context();
    } catch (error) {
      throw new NotStarted(messageOf(error));
    }
  }
}
