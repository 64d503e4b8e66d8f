/** What the build works out about one executable. It is plain JSON, written into the module that stands for it. */

import type { AdmissionDefinition } from '../../hooks/admission.ts';
import type { ConvertDefinition } from '../../hooks/conversion.ts';
import type { Described } from '../../hooks/definition.ts';
import type { ScheduleDefinition, StartupDefinition, WatchDefinition, WatchOptions } from '../../hooks/events.ts';
import type { ShellMarks } from '../../hooks/shell-hook.ts';
import type { AnyKind } from '../../kube/objects.ts';

/** The objects that a `kubernetes` binding selects, and how a hook is shown them. */
export interface Selection {
  /** The binding's name, which is the key of its snapshot. */
  name: string;
  kind: AnyKind;
  filter: Pick<WatchOptions, 'namespaces' | 'namespaceSelector' | 'names' | 'labels' | 'fields'>;
  jqFilter?: string;
  keepObjects: boolean;
}

interface BindingOf<Definition> {
  /** As the hook's config spells it. */
  name: string;
  group?: string;
  /** Places in the script's `selections`. */
  snapshots: number[];
  definition: Described<Definition> & ShellMarks;
}

export type StartupBinding = BindingOf<StartupDefinition>;
export type ScheduleBinding = BindingOf<ScheduleDefinition>;
export type WatchBinding = BindingOf<WatchDefinition> & { selection: number; onSynchronization: boolean };
export type AdmissionBinding = BindingOf<AdmissionDefinition>;
export type ConversionBinding = BindingOf<ConvertDefinition> & { fromVersion: string; toVersion: string };
export type Binding = StartupBinding | ScheduleBinding | WatchBinding | AdmissionBinding | ConversionBinding;

export interface Rate {
  intervalMs: number;
  burst: number;
}

export interface Script {
  /** Its path below hooks/. */
  name: string;
  /** A digest of the hooks folder. */
  filesId: string;
  rate?: Rate;
  selections: Selection[];
  bindings: Binding[];
}
