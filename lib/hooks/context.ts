import type { Deadline } from '../core/deadline.ts';
import { cloneJson } from '../core/json.ts';
import type { Logger } from '../core/log.ts';
import { fieldManager } from '../core/names.ts';
import { maskConsole } from '../core/output.ts';
import type { Settings } from '../core/settings/index.ts';
import type { Scope } from '../kube/api.ts';
import type { Run } from '../kube/run.ts';
import type { Awaitable, CommonOptions } from './definition.ts';
import { type Backend, guardedKube, type Kube } from './kube.ts';
import { noteSecretsReadBy } from './secrets.ts';

// biome-ignore lint/suspicious/noExplicitAny: `values` is whatever podless.yaml holds
export type Values = Readonly<Record<string, any>>;

/** What every hook is given. */
export interface HookContext {
  /** The cluster's API, limited to the hook's `reads` and `writes`. */
  kube: Kube;
  /** Its records carry the hook's name. */
  log: Logger;
  /** `values` from podless.yaml, with this cluster's overrides. */
  values: Values;
  /** The entry of `clusters` in podless.yaml that the hook is running for. */
  cluster: { name: string };
  /** The hook's own name and its project's, with which it can mark the objects that it makes. */
  hook: { name: string; project: string };
  /** Aborts when the hook is out of time. Pass it to `fetch` and the like. */
  signal: AbortSignal;
}

/** Where hooks run: a function, the CLI or a test. */
export interface HookEnvironment {
  settings: Settings;
  log: Logger;
  backend(scope: Scope): Awaitable<Backend>;
  /** Findings quote what a hook throws. Only for results that go to the person who runs the hooks, and nowhere else. */
  showsErrors?: boolean;
  /** Many reviews run at once, so each waits a turn of the event loop to share a timeout with the others. */
  batchesReviews?: boolean;
  /** Told of each validator and mutator that runs. */
  onReview?(hook: string): void;
}

export const environmentOf = ({ settings, log, client }: Run): HookEnvironment => ({
  settings,
  log,
  backend: (scope) => client.with(scope),
});

/** A call from the API server whose token has been checked. */
export interface WebhookCall {
  body: unknown;
  /** The path after the token. */
  rest: string;
  environment: HookEnvironment;
  /** When the caller stops waiting, at the latest. */
  deadline: Deadline;
}

export interface Invocation {
  hook: { name: string; options: CommonOptions };
  environment: HookEnvironment;
  deadline: Deadline;
  /** Writes are checked by the server, and not stored. */
  dryRun?: boolean;
}

const invocationKey = Symbol.for('podless.invocation');
const maxManagerLength = 128;

/** For adapters, such as the one for shell hooks, which need more than a user's hook may have. */
export const invocationOf = (context: HookContext): Invocation => (context as never)[invocationKey];

/** A hook's argument: the common context, and the `fields` of its binding type. */
export function hookContext<T extends object>(invocation: Invocation, fields: T): HookContext & T {
  const { hook, environment, deadline, dryRun } = invocation;
  const { settings } = environment;
  const log = environment.log.child({ hook: hook.name });
  maskConsole();
  let kube: Kube | undefined;
  let values: Values | undefined;
  const context = {
    [invocationKey]: invocation,
    log,
    // A copy, so that a hook which sorts or edits it changes nothing for other hooks, or for later requests.
    get values(): Values {
      values ??= cloneJson(settings.values);
      return values;
    },
    cluster: { name: settings.cluster.name },
    hook: { name: hook.name, project: settings.name },
    get signal(): AbortSignal {
      return deadline.signal;
    },
    get kube(): Kube {
      // Each hook has its own field manager, so that two which apply one object keep each other's fields.
      const manager = `${fieldManager(settings.name)}/${hook.name}`.slice(0, maxManagerLength);
      const scope = { deadline, dryRun, fieldManager: manager, onWarning: log.warn };
      kube ??= guardedKube(hook.options, () => environment.backend(scope), {
        onObjects: (objects) => noteSecretsReadBy(hook, objects),
        fieldManager: manager,
      });
      return kube;
    },
  };
  return Object.assign(context, fields);
}
