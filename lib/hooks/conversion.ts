import { isRecord } from '../core/json.ts';
import type { AnyKind, AnyObject, ObjectOf } from '../kube/objects.ts';
import type { HookContext } from './context.ts';
import {
  type Awaitable,
  type CommonOptions,
  define,
  type Named,
  splitOptions,
  type WithOptions,
} from './definition.ts';
import { convertPossiblyPartial } from './partial-objects.ts';

export interface ConversionContext extends HookContext {
  /** The UID of the ConversionReview. */
  uid: string;
  /** The version that the API server asked for. In a chain of converters, it may lie beyond this step. */
  desiredAPIVersion: string;
}

/** Converts all the objects that are at one version, keeping their order. It may edit them. */
export type BatchStep = (objects: AnyObject[], context: ConversionContext) => Awaitable<unknown[]>;

export interface ConvertDefinition {
  type: 'convert';
  from: AnyKind;
  to: AnyKind;
  options: CommonOptions;
  /** Whether `down` is set, for code that sees the hook without its functions. */
  reversible: boolean;
  up: BatchStep;
  down?: BatchStep;
}

export type ConvertHook = Named<ConvertDefinition>;

/** podless sets `apiVersion` and `kind`, and keeps `metadata` and `status` if they are left out. */
type Step<From, To> = (object: From, context: HookContext) => Awaitable<Partial<To>>;

export interface Converter<Old, New> {
  up: Step<Old, New>;
  down?: Step<New, Old>;
}

function forEachObject<From, To>(step: Step<From, To>, kind: AnyKind): BatchStep {
  return (objects, context) => {
    const convertOne = async (object: AnyObject): Promise<unknown> => {
      const result = await step(object as From, context);
      return isRecord(result) && !('status' in result) && object.status ? { ...result, status: object.status } : result;
    };
    return Promise.all(objects.map((object) => convertPossiblyPartial(object, kind, convertOne)));
  };
}

/**
 * Converts a custom kind between two versions. podless chains converters to get between versions further apart.
 *
 * @example
 * export const widgetV2 = convert(WidgetV1, WidgetV2, {
 *   up: (widget) => ({ ...widget, spec: { count: widget.spec.size } }),
 *   down: (widget) => ({ ...widget, spec: { size: widget.spec.count } }),
 * });
 */
export function convert<From extends AnyKind, To extends AnyKind>(
  from: From,
  to: To,
  ...args: WithOptions<CommonOptions, Converter<ObjectOf<From>, ObjectOf<To>>>
): ConvertDefinition {
  const [options, { up, down, ...misplaced }] = splitOptions(args);
  return define({
    type: 'convert',
    from,
    to,
    // Unknown keys go into the options, where the build reports them, so that a misspelt `down` is not ignored.
    options: { ...options, ...misplaced },
    reversible: Boolean(down),
    up: up && forEachObject(up, from),
    down: down && forEachObject(down, to),
  });
}
