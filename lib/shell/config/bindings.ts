/** Turns an executable's config into hook definitions, less their code. */

import type { ProjectSettings } from '../../core/settings/load.ts';
import type { CommonOptions } from '../../hooks/definition.ts';
import type { Delivery } from '../../hooks/events.ts';
import { isReviewedBy } from '../../hooks/load/recursion.ts';
import type { SourcedCrd } from '../../kube/crd-files.ts';
import type { AnyKind } from '../../kube/objects.ts';
import type { AdmissionBinding, Binding, ConversionBinding, Selection, WatchBinding } from '../run/script.ts';
import { accessOf, mayBeShortName, type Share, selectionReads, touches } from './access.ts';
import type { AdmissionConfig, Config, ConversionConfig, KubernetesConfig } from './config.ts';
import { type Including, selectionOf, selectorOf, snapshotsOf } from './selections.ts';

export interface Executable {
  /** Its path below hooks/. */
  name: string;
  config: Config;
  /** Whether its text names KUBERNETES_PATCH_PATH. */
  writesObjects: boolean;
}

export interface Surroundings {
  project: ProjectSettings;
  crds: SourcedCrd[];
  warnings: string[];
}

interface Common {
  binding: Pick<Binding, 'name' | 'group' | 'snapshots'>;
  shared: Pick<Binding['definition'], 'accessByCluster'>;
  options: CommonOptions;
}

export class Bindings {
  readonly selections: Selection[];
  readonly #executable: Executable;
  readonly #around: Surroundings;
  readonly #named = new Map<string, number>();

  constructor(executable: Executable, around: Surroundings) {
    this.#executable = executable;
    this.#around = around;
    this.selections = (executable.config.kubernetes ?? []).map((binding) => selectionOf(binding, around.crds));
    for (const { kind } of this.selections.filter(({ kind }) => mayBeShortName(kind))) {
      const guess = kind.apiVersion.includes('/') ? 'it may read that whole API group' : 'its rights are a guess';
      this.#warn(
        `only the cluster knows the kind "${kind.kind}", so ${guess}: spell it as its CRD does, or put that in crds/`,
      );
    }
  }

  all(): Binding[] {
    const { config } = this.#executable;
    return [
      ...this.#timed(),
      ...(config.kubernetes ?? []).flatMap((binding, place) => this.#watch(binding, place)),
      ...(config.kubernetesValidating ?? []).flatMap((binding) => this.#admission(binding, 'validate')),
      ...(config.kubernetesMutating ?? []).flatMap((binding) => this.#admission(binding, 'mutate')),
      ...(config.kubernetesCustomResourceConversion ?? []).flatMap((binding) => this.#conversions(binding)),
    ];
  }

  #timed(): Binding[] {
    const { onStartup: order, schedule = [] } = this.#executable.config;
    const timed = schedule.map(({ crontab: { timeZone, ...timing }, ...given }): Binding => {
      const { binding, shared, options } = this.#common(given.name ?? 'schedule', given, { own: [], mayWrite: true });
      const definition = { ...shared, ...timing, ...this.#delivery(given), options: { ...options, timeZone } };
      return { ...binding, definition: { type: 'schedule', ...definition } };
    });
    if (order === undefined) return timed;
    const { binding, shared, options } = this.#common('onStartup', {}, { own: [], mayWrite: true });
    return [{ ...binding, definition: { type: 'onStartup', ...shared, options: { ...options, order } } }, ...timed];
  }

  #watch(given: KubernetesConfig, place: number): WatchBinding[] {
    const selection = this.selections[place] as Selection;
    const { name, kind, filter } = selection;
    const own = selectionReads(selection, ['get', 'list', 'watch']);
    const { binding, shared, options } = this.#common(name, given, { own, mayWrite: true });
    const events = given.executeHookOnEvent ?? given.watchEvent;
    const onSynchronization = given.executeHookOnSynchronization;
    // It only feeds snapshots, and those are listed when they are needed.
    if (events?.length === 0 && !onSynchronization) return [];
    const definition = { ...shared, ...this.#delivery(given), kind, looseKind: !kind.plural || undefined };
    return [
      {
        ...binding,
        selection: place,
        onSynchronization,
        definition: { type: 'watch', ...definition, options: { ...options, ...filter, events } },
      },
    ];
  }

  #admission(given: AdmissionConfig, type: 'validate' | 'mutate'): AdmissionBinding[] {
    const { name, rules, failurePolicy, timeoutSeconds, matchConditions } = given;
    const { binding, shared, options } = this.#common(name, given, { own: [], mayWrite: this.#webhookMayWrite(given) });
    if (!rules) {
      this.#warn(`${name} has no rules, so it never runs`);
      return [];
    }
    const filters = {
      labels: selectorOf(given.labelSelector),
      namespaceSelector: selectorOf(given.namespace?.labelSelector),
    };
    const all = { ...options, ...filters, name, failurePolicy, timeoutSeconds, matchConditions };
    const definition = { type, ...shared, targets: rules, options: all };
    const { settings } = this.#around.project;
    if (options.writes?.some((write) => isReviewedBy(write, { ...definition, name, file: '' }, settings))) {
      this.#warn(`${name} reviews a kind that it may write (shell.writes); each such write would call it again`);
    }
    return [{ ...binding, definition }];
  }

  /** Its function faces the internet, so it shares `shell.writes` only if the hook shows that it means to write. */
  #webhookMayWrite({ sideEffects }: Pick<AdmissionConfig, 'sideEffects'>): boolean {
    const { writesObjects, config } = this.#executable;
    const onlyWebhooks = config.onStartup === undefined && !config.schedule && !this.#watchesAnything();
    return sideEffects ? sideEffects === 'NoneOnDryRun' : writesObjects && onlyWebhooks;
  }

  #watchesAnything(): boolean {
    return (this.#executable.config.kubernetes ?? []).some(
      (given) => (given.executeHookOnEvent ?? given.watchEvent)?.length !== 0,
    );
  }

  #conversions(given: ConversionConfig): ConversionBinding[] {
    const [plural = '', ...parts] = given.crdName.split('.');
    const group = parts.join('.');
    const kind = this.#around.crds.find(({ object }) => object.metadata.name === given.crdName)?.object.spec.names.kind;
    const kindAt = (version: string): AnyKind => ({
      apiVersion: version.includes('/') ? version : `${group}/${version}`,
      kind: kind ?? plural,
      plural,
    });
    return given.conversions.flatMap(({ fromVersion, toVersion }): ConversionBinding[] => {
      const [from, to] = [kindAt(fromVersion), kindAt(toVersion)];
      if (
        from.apiVersion === to.apiVersion ||
        ![from, to].every(({ apiVersion }) => apiVersion.startsWith(`${group}/`))
      ) {
        this.#warn(
          `${given.name}: ${fromVersion} to ${toVersion} is not a step between two versions of ${group}, so it never runs`,
        );
        return [];
      }
      // A converter that read its own kind would call itself.
      const share: Share = { own: [], mayWrite: this.#webhookMayWrite({}), except: (access) => touches(access, from) };
      const { binding, shared, options } = this.#common(given.name, given, share);
      return [
        {
          ...binding,
          fromVersion,
          toVersion,
          definition: { type: 'convert', ...shared, from, to, reversible: false, options },
        },
      ];
    });
  }

  #common(name: string, given: Including, share: Share): Common {
    const { name: script, config } = this.#executable;
    const snapshots = snapshotsOf(given, config.kubernetes ?? [], `hooks/${script} --config: ${name}`);
    const snapshotReads = snapshots.flatMap((place) =>
      selectionReads(this.selections[place] as Selection, ['get', 'list']),
    );
    const { access, accessByCluster } = accessOf(this.#around.project, {
      ...share,
      own: [...share.own, ...snapshotReads],
    });
    const count = (this.#named.get(name) ?? 0) + 1;
    this.#named.set(name, count);
    return {
      binding: { name, group: given.group, snapshots },
      shared: { accessByCluster },
      options: { name: `${script}:${name}${count > 1 ? `:${count}` : ''}`, ...access },
    };
  }

  #delivery({ queue = 'main', allowFailure, group }: Delivery): Delivery {
    return { queue, allowFailure, group: group && `${this.#executable.name}:${group}` };
  }

  #warn(message: string): void {
    this.#around.warnings.push(`hooks/${this.#executable.name}: ${message}`);
  }
}
