import { groupHooks } from '../admission/registration/groups.ts';
import { convertObjects } from '../conversion/convert.ts';
import { Deadline } from '../core/deadline.ts';
import { cloneJson, parseJson, printJson } from '../core/json.ts';
import type { Logger } from '../core/log.ts';
import type { Settings } from '../core/settings/index.ts';
import type { AdmissionHook } from '../hooks/admission.ts';
import type { HookEnvironment } from '../hooks/context.ts';
import { convertersOf } from '../hooks/conversion-paths.ts';
import { type Hook, hooksOfType } from '../hooks/index.ts';
import { matchRulesOf } from '../hooks/match-rules.ts';
import type { CustomResourceDefinition } from '../kube/kinds.ts';
import type { AnyKind, AnyObject } from '../kube/objects.ts';
import { RestMapper } from '../kube/rest-mapper.ts';
import { applyDefaults, asReceived, namespaceFor } from './defaults.ts';
import { type OnWrite, simulatedEnvironment } from './environment.ts';
import { ObjectStore } from './object-store.ts';

export interface OfflineOptions {
  hooks: Hook[];
  crds: CustomResourceDefinition[];
  settings: Settings;
  log: Logger;
  /** For objects that name none. Default: default. */
  namespace?: string;
  batchesReviews?: boolean;
}

const conversionTimeoutMs = 30_000;

function kindsNamedBy(hook: Hook): AnyKind[] {
  const { reads = [], writes = [] } = hook.options;
  const own = 'targets' in hook ? hook.targets : 'kind' in hook ? [hook.kind] : [];
  return [...reads, ...writes, ...own].filter((each) => 'kind' in each);
}

/** The mutators, grouped as registration groups them into webhooks, each narrowed to its webhook's kind. */
function mutatingWebhooksOf({ hooks, settings }: OfflineOptions): AdmissionHook[][] {
  const mutators = hooksOfType(hooks, 'mutate').map((hook) => ({ hook, matchRules: matchRulesOf(hook) }));
  return groupHooks(mutators, settings).map(({ hooks: members, matchRules }) => {
    const kind = matchRules[0]?.kind;
    return (members as AdmissionHook[]).map((hook) => (kind ? { ...hook, targets: [kind] } : hook));
  });
}

/** An in-memory stand-in for a cluster, in which `podless check` and `podless/testing` run hooks. */
export class OfflineCluster {
  readonly hooks: Hook[];
  readonly mutatingWebhooks: AdmissionHook[][];
  readonly mapper: RestMapper;
  readonly store: ObjectStore;
  readonly #options: OfflineOptions;
  readonly #defaultNamespace: string;

  constructor(options: OfflineOptions) {
    this.#options = options;
    this.#defaultNamespace = options.namespace || 'default';
    this.hooks = options.hooks;
    this.mutatingWebhooks = mutatingWebhooksOf(options);
    this.mapper = new RestMapper(options.crds, options.hooks.flatMap(kindsNamedBy));
    this.store = new ObjectStore(this.mapper, (object, apiVersion) => this.atVersion(object, apiVersion));
  }

  receive(written: AnyObject): AnyObject {
    return asReceived(written, this.mapper, this.#defaultNamespace);
  }

  /** Undefined for a cluster-scoped object. */
  namespaceOf(written: AnyObject): string | undefined {
    return namespaceFor(written, this.mapper, this.#defaultNamespace);
  }

  /** Reads leave out `creating`. Writes go to `onWrite`, and nowhere else. */
  environment(creating?: AnyObject, onWrite?: OnWrite): HookEnvironment {
    return simulatedEnvironment({ ...this.#options, showsErrors: true }, () => this.store.reader(creating), onWrite);
  }

  /** The object as the API server would serve it at another version of its kind. */
  async atVersion(object: AnyObject, apiVersion: string): Promise<AnyObject> {
    if (object.apiVersion === apiVersion) return object;
    const converters = convertersOf(hooksOfType(this.hooks, 'convert'), this.mapper.resource(object));
    const crd = this.mapper.crd(object);
    if (converters.length === 0 && (!crd || crd.spec.conversion?.strategy === 'Webhook')) {
      throw new Error(`only a cluster can convert ${object.kind} from ${object.apiVersion} to ${apiVersion}`);
    }
    const conversion = { environment: this.environment(), deadline: new Deadline(conversionTimeoutMs) };
    const copy = cloneJson(object);
    const [converted] =
      converters.length > 0
        ? await convertObjects(converters, [copy], apiVersion, conversion)
        : [{ ...copy, apiVersion }];
    return applyDefaults(parseJson(printJson(converted)), this.mapper);
  }
}
