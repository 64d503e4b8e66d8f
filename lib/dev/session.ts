import {
  admissionRoutes,
  callThroughApiServer,
  readRegistration,
  unregister,
} from '../admission/registration/index.ts';
import type { BuiltFunction } from '../build/functions.ts';
import { messageOf } from '../core/errors.ts';
import type { Logger, LogRecord } from '../core/log.ts';
import { type ScheduledFunction, scheduledFunctions, stateNamespace } from '../core/names.ts';
import { routeUrl } from '../core/route-token.ts';
import type { Settings } from '../core/settings/index.ts';
import { settingsFor } from '../core/settings/load.ts';
import { beforeDeadline } from '../core/time-limit.ts';
import { hooksOfType } from '../hooks/index.ts';
import { modeOf } from '../hooks/match-rules.ts';
import { callsEndpoint } from '../hooks/webhook-url.ts';
import { devStack } from '../kube/claim.ts';
import { breakLease } from '../kube/lease.ts';
import type { Run } from '../kube/run.ts';
import { defaultEvents, intervalMinutes } from '../operations/check-runs.ts';
import { isIdle, wakeHint } from '../project/function-hooks.ts';
import type { Project } from '../project/load.ts';
import { readService } from '../project/service-file.ts';
import { refuseForeignCluster } from '../reconcile/reconcile.ts';
import { definedGroups } from '../status/permissions.ts';
import { type DevCluster, leaveCluster, openCluster } from './cluster.ts';
import { functionOutput } from './function-output.ts';
import { grantPermissions } from './local/identities.ts';
import { LocalStack } from './local/stack.ts';
import { startAtRates, startSchedules } from './scheduler.ts';

export interface DevOptions {
  /** An entry of `clusters`, for its overrides. */
  cluster?: string;
  /** Without it, dev starts its own API server. */
  kubeconfig?: string;
  context?: string;
  port?: number;
  /** Runs the functions at the rates of serverless.yml, and listens only if the project does. */
  asDeployed?: boolean;
  /** For dev's own messages. */
  log: Logger;
  onRecord(record: LogRecord): void;
}

const firstReconcileMs = 30_000;

/** A project's functions, served from this machine to one cluster. */
export class DevSession {
  readonly cluster: DevCluster;
  readonly #options: DevOptions;
  readonly #stack: LocalStack;
  #served: { run: Run; project: Project; built: BuiltFunction[] } | undefined;
  #stopSchedules = (): void => {};
  #grantedGroups = '';

  private constructor(options: DevOptions, cluster: DevCluster, stack: LocalStack) {
    this.#options = options;
    this.cluster = cluster;
    this.#stack = stack;
  }

  /** Call `serve` next, and `stop` in any case. */
  static async open(project: Project, options: DevOptions): Promise<DevSession> {
    const stack = await LocalStack.start({ port: options.port, onLine: functionOutput(options.onRecord) });
    try {
      return new DevSession(options, await openCluster(project.directory, options, options.log), stack);
    } catch (error) {
      await stack.stop();
      throw error;
    }
  }

  /** The status page's URL, which includes its token. */
  get pageUrl(): string | undefined {
    const hasPage = this.#served?.built.some(({ name }) => name === 'page');
    return this.#served && hasPage
      ? routeUrl(this.#stack.endpoint, 'page', this.#served.run.settings.cluster.name)
      : undefined;
  }

  /** Builds the project and serves it in place of what ran before. Resolves once the API server calls its webhooks. */
  async serve(project: Project): Promise<BuiltFunction[]> {
    const chosen = settingsFor(project, this.#options.cluster);
    const { asDeployed } = this.#options;
    const settings: Settings = asDeployed ? chosen : { ...chosen, events: { ...chosen.events, listen: true } };
    const previous = this.#served?.run.settings.name ?? settings.name;
    if (previous !== settings.name) throw new Error("the project's name has changed: start dev again");
    const run = this.cluster.runFor(settings, this.#options.log);
    await refuseForeignCluster(run, devStack);
    // The dead webhooks of a dev that was killed could refuse the functions' RBAC.
    if (!this.#served) await unregister(run);

    const service = readService(project.directory);
    const functions = service.functions.filter(
      (name) => !isIdle(name, project.hooks) && (asDeployed || name !== 'wake'),
    );
    for (const hint of wakeHint(functions, project.hooks, [settings])) run.log.warn(hint);
    const clusters = [{ settings, kubeconfig: this.cluster.kubeconfig, leavesNamespaces: true }];
    const built = await this.#stack.deploy({ project, clusters, functions, env: service.env }, () =>
      this.#stopSchedules(),
    );
    this.#served = { run, project, built };
    for (const warning of built.flatMap(({ warnings }) => warnings)) run.log.warn(warning);

    await freeLeases(run);
    const reconciled = this.#invoke('reconcile');
    try {
      await this.#awaitWebhooks(run, project, reconciled);
    } finally {
      const scheduled = scheduledFunctions.filter((name) => functions.includes(name));
      const invoke = async (name: ScheduledFunction): Promise<void> => {
        if (name === 'status') await this.#grantNewGroups();
        await this.#invoke(name);
      };
      const rateOf = (name: ScheduledFunction): number =>
        intervalMinutes(service.events(name)) ?? (intervalMinutes(defaultEvents(name)) as number);
      this.#stopSchedules = asDeployed
        ? startAtRates(new Map(scheduled.map((name) => [name, rateOf(name)])), invoke)
        : startSchedules(scheduled, invoke);
    }
    return built;
  }

  /** Ends every function and leaves its webhooks registered, as an outage would. `serve` brings them back. */
  async killFunctions(): Promise<void> {
    this.#stopSchedules();
    if (this.#served) this.#served.built = [];
    await this.#stack.undeploy();
  }

  async stop(): Promise<void> {
    this.#stopSchedules();
    try {
      if (this.#served && !this.cluster.isOwn) {
        const { run, project, built } = this.#served;
        // The scheduled functions would register again what we remove. The webhooks keep answering meanwhile.
        const scheduled = built.filter(({ name }) => scheduledFunctions.includes(name as ScheduledFunction));
        await Promise.all(scheduled.map(({ name }) => this.#stack.process(name).kill()));
        await freeLeases(run);
        await leaveCluster(run, project);
      }
    } finally {
      await this.#stack.stop().finally(() => this.cluster.close());
    }
  }

  /** Does what `podless install` would, when a CRD of a new group appears: its objects may be components. */
  async #grantNewGroups(): Promise<void> {
    if (!this.#served) return;
    const { run, project } = this.#served;
    try {
      const groups = String(await definedGroups(run.client));
      if (groups === this.#grantedGroups) return;
      await grantPermissions(['status'], { project, ...run }, { prune: false, leavesNamespaces: true });
      this.#grantedGroups = groups;
    } catch (error) {
      run.log.debug(`status: its permissions could not be updated: ${messageOf(error)}`);
    }
  }

  /** A function logs its own failures, so only a crash is left to report. */
  async #invoke(name: ScheduledFunction): Promise<void> {
    try {
      await this.#stack.process(name).invoke();
    } catch (error) {
      if (/^the function (timed out|exited \(\d)/.test(messageOf(error)))
        this.#options.log.error(`${name}: ${messageOf(error)}`);
    }
  }

  async #awaitWebhooks(run: Run, { hooks }: Project, reconciled: Promise<void>): Promise<void> {
    // Manifests may wait for Pods that never run here, and that must not hold everything else back.
    const deadline = run.deadline.within(firstReconcileMs);
    await beforeDeadline(reconciled, deadline).catch(() => {});
    const { endpoint } = this.#stack;
    const registered = await readRegistration(run.client, run.settings.name);
    for (const route of admissionRoutes) {
      if (hooksOfType(hooks, route).every((hook) => modeOf(hook, run.settings) === 'off')) continue;
      if (!callsEndpoint(registered[route]?.webhooks?.[0]?.clientConfig.url, endpoint, route)) {
        throw new Error(`the ${route} webhooks could not be registered; see the error above`);
      }
      await callThroughApiServer(run, route, endpoint);
    }
  }
}

/** Releases the Leases of functions that this dev, or an earlier one, has killed. */
async function freeLeases({ client, settings }: Run): Promise<void> {
  const namespace = stateNamespace(settings.name);
  await Promise.all(scheduledFunctions.map((name) => breakLease(client, { name, namespace })));
}
