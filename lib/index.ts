export { type Duration, durationMs } from './core/duration.ts';
export type { Logger } from './core/log.ts';
export { type Health, healthOf, type Status } from './health/index.ts';
export type { Access } from './hooks/access.ts';
export type {
  AdmissionContext,
  AdmissionOptions,
  AdmissionRequest,
  Finding,
  FindingDetails,
  Findings,
  ValidateOptions,
} from './hooks/admission.ts';
export { deny, mutate, validate, warn } from './hooks/admission.ts';
export { cached } from './hooks/cache.ts';
export { type StandardCondition, setCondition } from './hooks/conditions.ts';
export type { HookContext } from './hooks/context.ts';
export { convert } from './hooks/conversion.ts';
export type {
  ChangeType,
  HookEvent,
  ReferenceContext,
  ScheduleContext,
  ScheduleOptions,
  StartupOptions,
  WatchContext,
  WatchOptions,
} from './hooks/events.ts';
export { onStartup, referenced, schedule, watch } from './hooks/events.ts';
export { PublicError } from './hooks/failure.ts';
export { health } from './hooks/health.ts';
export { conditionsSchema } from './hooks/kinds/conditions-schema.ts';
export { defineKind } from './hooks/kinds/define-kind.ts';
export type { Kube } from './hooks/kube.ts';
export { ownedBy } from './hooks/ownership.ts';
export type { AnyObject, Condition, Kind, KubeObject, ObjectOf } from './kube/objects.ts';
export { type LabelSelector, type Labels, matchesLabels } from './kube/selectors.ts';
