/** What the build learns about one executable. It is plain JSON, written into the module generated for that executable. */

import type { AdmissionDefinition } from '../../hooks/admission.ts';
import type { ConvertDefinition } from '../../hooks/conversion.ts';
import type { Described } from '../../hooks/definition.ts';
import type { ScheduleDefinition, StartupDefinition, WatchDefinition, WatchOptions } from '../../hooks/events.ts';
import type { ShellFields } from '../../hooks/shell-hook.ts';
import type { AnyKind } from '../../kube/objects.ts';
import type { Delivery } from './delivery.ts';

/** The objects that a `kubernetes` binding selects, and how they appear in a binding context. */
export interface Selection {
  /** The binding's name, which is the key of its snapshot. */
  name: string;
  kind: AnyKind;
  filter: Pick<WatchOptions, 'namespaces' | 'namespaceSelector' | 'names' | 'labels' | 'fields'>;
  jqFilter?: string;
  keepObjects: boolean;
}

interface BindingOf<Definition> {
  /** The name in the hook's config. */
  name: string;
  group?: string;
  /** Indexes into the script's `selections`. */
  snapshots: number[];
  definition: Described<Definition> & ShellFields & Delivery;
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
  /** A digest of the hooks folder, by which a run finds its files. */
  filesId: string;
  rate?: Rate;
  selections: Selection[];
  bindings: Binding[];
}
