/** Turns an executable's config into hook definitions, without their `run` functions. */

import type { ProjectSettings } from '../../core/settings/load.ts';
import type { CommonOptions } from '../../hooks/definition.ts';
import { isReviewedBy } from '../../hooks/load/recursion.ts';
import type { SourcedCrd } from '../../kube/crd-files.ts';
import type { AnyKind } from '../../kube/objects.ts';
import type { Delivery } from '../run/delivery.ts';
import type { AdmissionBinding, Binding, ConversionBinding, Selection, WatchBinding } from '../run/script.ts';
import { type AccessRequest, accessOf, coversKind, mayBeShortName, selectionReads } from './access.ts';
import type { AdmissionConfig, Config, ConversionConfig, KubernetesConfig } from './config.ts';
import { type SnapshotOptions, selectionOf, selectorOf, snapshotsOf } from './selections.ts';

export interface Executable {
  /** Its path below hooks/. */
  name: string;
  config: Config;
  /** Whether its text mentions KUBERNETES_PATCH_PATH. */
  writesObjects: boolean;
}

export interface BuildContext {
  project: ProjectSettings;
  crds: SourcedCrd[];
  warnings: string[];
}

/** The parts that every type of binding has. */
interface Common {
  binding: Pick<Binding, 'name' | 'group' | 'snapshots'>;
  fields: Pick<Binding['definition'], 'accessByCluster'>;
  options: CommonOptions;
}

const eventsOf = (given: KubernetesConfig) => given.executeHookOnEvent ?? given.watchEvent;

export class Bindings {
  readonly selections: Selection[];
  readonly #executable: Executable;
  readonly #context: BuildContext;
  readonly #nameCounts = new Map<string, number>();

  constructor(executable: Executable, context: BuildContext) {
    this.#executable = executable;
    this.#context = context;
    this.selections = (executable.config.kubernetes ?? []).map((binding) => selectionOf(binding, context.crds));
    for (const { kind } of this.selections.filter(({ kind }) => mayBeShortName(kind))) {
      const guess = kind.apiVersion.includes('/') ? 'it may read that whole API group' : 'its permissions are a guess';
      this.#warn(
        `only the cluster knows the kind "${kind.kind}", so ${guess}: spell it as its CRD does, or put that in crds/`,
      );
    }
  }

  all(): Binding[] {
    const { config } = this.#executable;
    return [
      ...this.#startupAndSchedules(),
      ...(config.kubernetes ?? []).flatMap((binding, index) => this.#watch(binding, index)),
      ...(config.kubernetesValidating ?? []).flatMap((binding) => this.#admission(binding, 'validate')),
      ...(config.kubernetesMutating ?? []).flatMap((binding) => this.#admission(binding, 'mutate')),
      ...(config.kubernetesCustomResourceConversion ?? []).flatMap((binding) => this.#conversions(binding)),
    ];
  }

  #startupAndSchedules(): Binding[] {
    const { onStartup: order, schedule = [] } = this.#executable.config;
    const schedules = schedule.map(({ crontab: { timeZone, ...timing }, ...given }): Binding => {
      const { binding, fields, options } = this.#common(given.name ?? 'schedule', given, { mayWrite: true });
      const definition = { ...fields, ...timing, ...this.#delivery(given), options: { ...options, timeZone } };
      return { ...binding, definition: { type: 'schedule', ...definition } };
    });
    if (order === undefined) return schedules;
    const { binding, fields, options } = this.#common('onStartup', {}, { mayWrite: true });
    return [{ ...binding, definition: { type: 'onStartup', ...fields, options: { ...options, order } } }, ...schedules];
  }

  #watch(given: KubernetesConfig, index: number): WatchBinding[] {
    const selection = this.selections[index] as Selection;
    const { name, kind, filter } = selection;
    const required = selectionReads(selection, ['get', 'list', 'watch']);
    const { binding, fields, options } = this.#common(name, given, { required, mayWrite: true });
    const events = eventsOf(given);
    const onSynchronization = given.executeHookOnSynchronization;
    // It only feeds snapshots, and those are listed when they are needed.
    if (events?.length === 0 && !onSynchronization) return [];
    const watch = { ...fields, ...this.#delivery(given), kind, looseKind: !kind.plural || undefined };
    const definition = { type: 'watch', ...watch, options: { ...options, ...filter, events } } as const;
    return [{ ...binding, selection: index, onSynchronization, definition }];
  }

  #admission(given: AdmissionConfig, type: 'validate' | 'mutate'): AdmissionBinding[] {
    const { name, rules, failurePolicy, timeoutSeconds, matchConditions, sideEffects } = given;
    const { binding, fields, options } = this.#common(name, given, { mayWrite: this.#webhookMayWrite(sideEffects) });
    if (!rules) {
      this.#warn(`${name} has no rules, so it never runs`);
      return [];
    }
    const filters = {
      labels: selectorOf(given.labelSelector),
      namespaceSelector: selectorOf(given.namespace?.labelSelector),
    };
    const all = { ...options, ...filters, name, failurePolicy, timeoutSeconds, matchConditions };
    const definition = { type, ...fields, targets: rules, options: all };
    const { settings } = this.#context.project;
    if (options.writes?.some((write) => isReviewedBy(write, { ...definition, name, file: '' }, settings))) {
      this.#warn(`${name} reviews a kind that it may write (shell.writes); each such write would call it again`);
    }
    return [{ ...binding, definition }];
  }

  /** A webhook faces the internet, so it gets `shell.writes` only if its config or its text shows that it writes. */
  #webhookMayWrite(sideEffects?: AdmissionConfig['sideEffects']): boolean {
    const { writesObjects, config } = this.#executable;
    const watches = config.kubernetes?.some((given) => eventsOf(given)?.length !== 0);
    const onlyWebhooks = config.onStartup === undefined && !config.schedule && !watches;
    return sideEffects ? sideEffects === 'NoneOnDryRun' : writesObjects && onlyWebhooks;
  }

  #conversions(given: ConversionConfig): ConversionBinding[] {
    const [plural = '', ...parts] = given.crdName.split('.');
    const group = parts.join('.');
    const crd = this.#context.crds.find(({ object }) => object.metadata.name === given.crdName);
    const kindAt = (version: string): AnyKind => ({
      apiVersion: version.includes('/') ? version : `${group}/${version}`,
      kind: crd?.object.spec.names.kind ?? plural,
      plural,
    });
    return given.conversions.flatMap(({ fromVersion, toVersion }): ConversionBinding[] => {
      const [from, to] = [kindAt(fromVersion), kindAt(toVersion)];
      const inGroup = [from, to].every(({ apiVersion }) => apiVersion.startsWith(`${group}/`));
      if (from.apiVersion === to.apiVersion || !inGroup) {
        this.#warn(
          `${given.name}: ${fromVersion} to ${toVersion} is not a step between two versions of ${group}, so it never runs`,
        );
        return [];
      }
      // A converter that read its own kind would call itself.
      const request: AccessRequest = { mayWrite: this.#webhookMayWrite(), exclude: (rule) => coversKind(rule, from) };
      const { binding, fields, options } = this.#common(given.name, given, request);
      const definition = { type: 'convert', ...fields, from, to, reversible: false, options } as const;
      return [{ ...binding, fromVersion, toVersion, definition }];
    });
  }

  #common(name: string, given: SnapshotOptions, request: AccessRequest): Common {
    const { name: script, config } = this.#executable;
    const snapshots = snapshotsOf(given, config.kubernetes ?? [], `hooks/${script} --config: ${name}`);
    const snapshotReads = snapshots.flatMap((index) =>
      selectionReads(this.selections[index] as Selection, ['get', 'list']),
    );
    const { access, accessByCluster } = accessOf(this.#context.project, {
      ...request,
      required: [...(request.required ?? []), ...snapshotReads],
    });
    const count = (this.#nameCounts.get(name) ?? 0) + 1;
    this.#nameCounts.set(name, count);
    return {
      binding: { name, group: given.group, snapshots },
      fields: { accessByCluster },
      options: { name: `${script}:${name}${count > 1 ? `:${count}` : ''}`, ...access },
    };
  }

  #delivery({ queue = 'main', allowFailure, group }: Delivery): Delivery {
    return { queue, allowFailure, group: group && `${this.#executable.name}:${group}` };
  }

  #warn(message: string): void {
    this.#context.warnings.push(`hooks/${this.#executable.name}: ${message}`);
  }
}
